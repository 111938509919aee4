package history

import "testing"

func TestTransactions(t *testing.T) {
	// Transactions 0 and 1 both take all three inputs, and write to two partitions.
	ends := []int64{3}
	read := func(v *View, transaction int32, indexes ...int32) {
		for _, i := range indexes {
			v.Read(0, Output{transaction, i})
		}
	}
	outcomes := func(v *View, first, second Outcome) {
		v.of.Learn(0, first)
		v.of.Learn(1, second)
	}
	judge(t, func(h *History) *View {
		all := h.Transactions(2)
		for range 2 {
			all.Begin("w", []Input{{0, 0}, {0, 1}, {0, 2}})
		}
		return all.View("r")
	}, map[string]scenario[*View]{
		"aborted, then committed": {nil, func(v *View) { outcomes(v, Aborted, Committed); read(v, 1, 1, 0, 2); v.Settle(ends) }},
		"unknown outcomes":        {nil, func(v *View) { outcomes(v, Unknown, Unknown); read(v, 0, 0, 1, 2); v.Settle(ends) }},
		"open is read":            {[]Rule{Isolated}, func(v *View) { read(v, 0, 0) }},
		"aborted is read":         {[]Rule{Isolated}, func(v *View) { outcomes(v, Aborted, Open); read(v, 0, 0) }},
		"read, then aborted": {[]Rule{Isolated}, func(v *View) {
			outcomes(v, Unknown, Open)
			read(v, 0, 0, 1, 2)
			outcomes(v, Aborted, Open)
			v.Settle(ends)
		}},
		"first batch is missing": {[]Rule{Isolated}, func(v *View) { outcomes(v, Unknown, Open); read(v, 0, 2) }},
		"partition is missing":   {[]Rule{Isolated, ExactlyOnce}, func(v *View) { outcomes(v, Unknown, Open); read(v, 0, 0, 2); v.Settle(ends) }},
		"committed is missing":   {[]Rule{Isolated}, func(v *View) { outcomes(v, Committed, Committed); read(v, 1, 0, 1, 2); v.Settle(ends) }},
		"input taken twice":      {[]Rule{ExactlyOnce}, func(v *View) { outcomes(v, Unknown, Committed); read(v, 0, 0); read(v, 1, 0) }},
		"output written twice":   {[]Rule{ExactlyOnce}, func(v *View) { outcomes(v, Committed, Open); read(v, 0, 0, 0) }},
		"input passed over":      {[]Rule{ExactlyOnce}, func(v *View) { outcomes(v, Committed, Open); read(v, 0, 0, 1, 2); v.Settle([]int64{4}) }},
		"never sent":             {[]Rule{OnceOnly}, func(v *View) { read(v, 2, 0); read(v, 0, 3) }},
	})
}
