package differential

import (
	"bytes"
	"reflect"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// waits are the fields that would make an answer, or a later one, depend on a timer.
var waits = []string{"MaxWaitMillis", "TimeoutMillis", "SessionTimeoutMillis", "RebalanceTimeoutMillis",
	"TransactionTimeoutMillis", "RetentionTimeMillis", "DurationFilterMillis", "MaxLifetimeMillis", "RenewTimeMillis", "ExpiryPeriodMillis"}

// mutate makes a request nearly valid, by changing one of its fields.
func (w *world) mutate(valid kmsg.Request) kmsg.Request {
	req := clone(valid)
	var fields []field
	walk(req, func(f field) {
		if f.Kind() != reflect.Struct && !slices.Contains(waits, f.name) {
			fields = append(fields, f)
		}
	})
	// Some of the fields are not in this version.
	for try := 0; try < 20 && len(fields) > 0 && bytes.Equal(req.AppendTo(nil), valid.AppendTo(nil)); try++ {
		w.change(pick(w, fields...))
	}
	return clone(req)
}

func (w *world) change(f field) {
	switch {
	case f.Kind() == reflect.Bool:
		f.SetBool(!f.Bool())
	case f.CanInt() && (isProducerID(f.name) || f.name == "SessionID"):
		f.SetInt(pick(w, -1, int64(firstNumber+1))) // A small number may be another sequence's.
	case f.CanInt():
		f.SetInt(pick(w, f.Int()+1, f.Int()+1, f.Int()-1, f.Int()-1, 0, -1, -2, 100))
	case f.Kind() == reflect.String:
		f.SetString(w.otherText(f.String()))
	case f.Kind() == reflect.Array:
		_, id, _ := w.topic()
		f.Set(reflect.ValueOf(pick(w, id, [16]byte{}, [16]byte{'?'})))
	case f.Kind() == reflect.Pointer && f.IsNil() && f.Type().Elem().Kind() == reflect.String:
		f.Set(reflect.ValueOf(new(pick(w, "", mark+"other"))))
	case isList(f.Value) && f.Len() > 0 && w.chance(60):
		f.Set(reflect.Append(f.Value, f.Index(w.IntN(f.Len()))))
	case f.Kind() == reflect.Slice && w.chance(60):
		f.Set(reflect.MakeSlice(f.Type(), 0, 0))
	default:
		f.SetZero()
	}
}

func (w *world) otherText(s string) string {
	if strings.HasPrefix(s, mark) {
		return pick(w, "", mark+"other", s+" ", s+strings.Repeat("n", 250))
	}
	return pick(w, "", mark+"other", strings.ToUpper(s), " "+s)
}

// permits keeps a sequence from breaking the brokers, and from changing what others can see.
func (w *world) permits(req kmsg.Request) bool {
	switch req := req.(type) {
	case *kmsg.UnregisterBrokerRequest:
		return req.BrokerID != nodeID
	case *kmsg.UnregisterControllerRequest:
		return req.ControllerID != nodeID
	case *kmsg.AddRaftVoterRequest:
		return req.VoterID == nodeID || req.VoterID < 0 // The quorum would call a new one.
	case *kmsg.UpdateFeaturesRequest:
		return req.ValidateOnly || !slices.ContainsFunc(req.FeatureUpdates, lowersFeature)
	case *kmsg.DescribeTopicPartitionsRequest:
		return len(req.Topics) > 0 || w.alone
	case *kmsg.DeleteACLsRequest:
		return w.alone || !slices.ContainsFunc(req.Filters, func(f kmsg.DeleteACLsRequestFilter) bool { return f.ResourceName == nil })
	case *kmsg.AlterClientQuotasRequest:
		// A quota for everyone would throttle the other sequences, and a name in place of an address would be looked up.
		return !slices.ContainsFunc(req.Entries, func(e kmsg.AlterClientQuotasRequestEntry) bool {
			return !req.ValidateOnly && !strings.Contains(show(e), `Name:"~`) || slices.ContainsFunc(e.Entity, namesHost)
		})
	}
	permitted := true
	walk(req, func(f field) {
		if f.Kind() != reflect.String || strings.HasPrefix(f.String(), mark) || onlyReads(req) && f.String() != "" {
			return
		}
		switch f.name {
		case "Topic": // A Metadata request would make it.
			permitted = permitted && f.String() == "" || strings.HasPrefix(f.String(), "__")
		case "Group", "Groups", "GroupID", "GroupIDs":
			// The empty id is valid for offsets, which are tidied away after a sequence that runs alone.
			permitted = permitted && f.String() == "" && (w.alone || !sharesEmptyGroup(req))
		case "ResourceName":
			permitted = permitted && (w.alone || onlyReads(req))
		}
	})
	return permitted
}

func sharesEmptyGroup(req kmsg.Request) bool {
	return slices.Contains([]kmsg.Key{kmsg.OffsetCommit, kmsg.TxnOffsetCommit}, kmsg.Key(req.Key()))
}

func namesHost(e kmsg.AlterClientQuotasRequestEntryEntity) bool {
	return e.Type == "ip" && e.Name != nil && *e.Name != quotaAddress
}
