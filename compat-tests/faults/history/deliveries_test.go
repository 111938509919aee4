package history

import (
	"io"
	"testing"
)

func deliver(d *Deliveries, epoch int32, offset int64, count int16) {
	d.Fetch(epoch)([]Acquired{{offset, offset, count}}, true)
}

func loseFetches(d *Deliveries, n int) {
	for range n {
		d.Fetch(1)(nil, false)
	}
}

func TestDeliveries(t *testing.T) {
	first := []int64{0}
	judge(t, func(h *History) *Deliveries { return h.Deliveries("t-0", 3) }, map[string]scenario[*Deliveries]{
		"released, then accepted": {nil, func(d *Deliveries) { deliver(d, 1, 0, 1); deliver(d, 1, 0, 2); d.Finish(first)(1); d.Passed(1) }},
		"accept unanswered":       {nil, func(d *Deliveries) { d.Finish(first); deliver(d, 1, 0, 2); d.Passed(1) }},
		"fetched before the accept": {nil, func(d *Deliveries) {
			ended := d.Fetch(1)
			d.Finish(first)(1)
			ended([]Acquired{{0, 0, 2}}, true)
		}},
		"from a deposed leader":      {nil, func(d *Deliveries) { d.Finish(first)(2); deliver(d, 1, 0, 1) }},
		"at the limit":               {nil, func(d *Deliveries) { deliver(d, 1, 0, 3); d.Passed(1) }},
		"at the limit unseen":        {nil, func(d *Deliveries) { deliver(d, 1, 0, 1); loseFetches(d, 1); d.Fetch(1); d.Passed(1) }},
		"every delivery lost":        {nil, func(d *Deliveries) { loseFetches(d, 3); d.Passed(1) }},
		"again from the same leader": {[]Rule{StaysDone}, func(d *Deliveries) { d.Finish(first)(1); deliver(d, 1, 0, 2) }},
		"again from the next leader": {[]Rule{StaysDone}, func(d *Deliveries) { d.Finish(first)(1); deliver(d, 2, 0, 1) }},
		"never delivered":            {[]Rule{NoneSkipped}, func(d *Deliveries) { d.Passed(1) }},
		"given up too soon":          {[]Rule{NoneSkipped}, func(d *Deliveries) { loseFetches(d, 5); deliver(d, 1, 0, 2); d.Passed(1) }},
		"skipped after old losses": {[]Rule{NoneSkipped}, func(d *Deliveries) {
			loseFetches(d, 5)
			deliver(d, 1, 0, 1)
			d.Finish(first)(1)
			d.Passed(2)
		}},
	})
}

func TestAReleasedRecordIsOwed(t *testing.T) {
	d := New(io.Discard).Deliveries("t-0", 3)
	deliver(d, 1, 0, 1)
	if d.Owed(1) == nil {
		t.Error("a released record is not owed")
	}
	d.Finish([]int64{0})(1)
	if err := d.Owed(1); err != nil {
		t.Error(err)
	}
}
