package history

import "testing"

func TestOwners(t *testing.T) {
	judge(t, func(h *History) *Owners { return h.Owners("t-0") }, map[string]scenario[*Owners]{
		"handed over and back": {nil, func(o *Owners) {
			o.Granted("a", 1).Commit()()
			o.Granted("b", 2).Commit()()
			o.Granted("a", 3).Commit()()
		}},
		"commit answered late": {nil, func(o *Owners) {
			accepted := o.Granted("a", 1).Commit()
			o.Granted("b", 2).Commit()()
			accepted()
		}},
		"removed without knowing": {nil, func(o *Owners) {
			a := o.Granted("a", 1)
			o.Granted("b", 3).Commit()()
			a.Kept(2)
			a.Commit()
		}},
		"grant answered late": {nil, func(o *Owners) {
			b := o.Granted("b", 2)
			o.Granted("a", 1)
			b.Commit()()
		}},
		"former owner commits": {[]Rule{OneOwner}, func(o *Owners) {
			a := o.Granted("a", 1)
			o.Granted("b", 2)
			a.Commit()()
		}},
		"granted twice in an epoch": {[]Rule{OneOwner}, func(o *Owners) { o.Granted("a", 1); o.Granted("b", 1) }},
		"kept through another's epoch": {[]Rule{OneOwner}, func(o *Owners) {
			a := o.Granted("a", 1)
			o.Granted("b", 2)
			a.Kept(3)
		}},
	})
}
