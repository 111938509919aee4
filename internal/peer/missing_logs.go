package peer

import "github.com/twmb/franz-go/pkg/kmsg"

// missingLogsTag is Klamm's own tagged field on a BrokerRegistration.
const missingLogsTag = 10_000

// MissingLogs is what a starting broker finds gone from its data folders. It
// rides on the registration, so that no election can come before it.
type MissingLogs struct {
	// NoneKnown means that the folders have no trace of any log. If one of them
	// is new, then Logs says nothing of what was lost.
	NoneKnown bool
	Logs      []MissingLog
}

// MissingLog names a partition that had a folder on the broker, and has none now.
type MissingLog struct {
	TopicID   [16]byte
	Partition int32
}

// AddTo puts m in a registration.
func (m MissingLogs) AddTo(req *kmsg.BrokerRegistrationRequest) {
	req.UnknownTags.Set(missingLogsTag, encode(nil, m.fields))
}

// MissingLogsIn returns what AddTo put in a registration, if anything.
func MissingLogsIn(req *kmsg.BrokerRegistrationRequest) (m MissingLogs, err error) {
	req.UnknownTags.Each(func(tag uint32, value []byte) {
		if tag == missingLogsTag {
			err = decode(value, m.fields)
		}
	})
	return m, err
}

func (m *MissingLogs) fields(c *codec) {
	c.bool(&m.NoneKnown)
	list(c, &m.Logs, func(l *MissingLog, c *codec) {
		c.uuid(&l.TopicID)
		c.int32(&l.Partition)
	})
}
