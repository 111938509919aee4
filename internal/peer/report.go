package peer

import "github.com/twmb/franz-go/pkg/kmsg"

// ReplicaReportRequest tells the controller what only a broker knows of its
// replicas: that their disk failed, or where their logs end.
type ReplicaReportRequest struct {
	versioned
	BrokerID    int32
	BrokerEpoch int64
	Replicas    []ReplicaReport
}

// ReplicaReport is the state of one replica, as seen in LeaderEpoch.
type ReplicaReport struct {
	TopicID         [16]byte
	Partition       int32
	LeaderEpoch     int32
	Failed          bool
	LastRecordEpoch int32
	EndOffset       int64
}

// ReplicaReportResponse answers a ReplicaReportRequest.
type ReplicaReportResponse struct {
	versioned
	ErrorCode int16
}

func (m *ReplicaReportRequest) fields(c *codec) {
	c.int32(&m.BrokerID)
	c.int64(&m.BrokerEpoch)
	list(c, &m.Replicas, (*ReplicaReport).fields)
}

func (r *ReplicaReport) fields(c *codec) {
	c.uuid(&r.TopicID)
	c.int32(&r.Partition)
	c.int32(&r.LeaderEpoch)
	c.bool(&r.Failed)
	c.int32(&r.LastRecordEpoch)
	c.int64(&r.EndOffset)
}

func (m *ReplicaReportResponse) fields(c *codec) { c.int16(&m.ErrorCode) }

func (*ReplicaReportRequest) Key() int16                   { return keyReplicaReport }
func (m *ReplicaReportRequest) AppendTo(dst []byte) []byte { return encode(dst, m.fields) }
func (m *ReplicaReportRequest) ReadFrom(src []byte) error  { return decode(src, m.fields) }
func (*ReplicaReportRequest) ResponseKind() kmsg.Response  { return new(ReplicaReportResponse) }

func (*ReplicaReportResponse) Key() int16                   { return keyReplicaReport }
func (m *ReplicaReportResponse) AppendTo(dst []byte) []byte { return encode(dst, m.fields) }
func (m *ReplicaReportResponse) ReadFrom(src []byte) error  { return decode(src, m.fields) }
func (*ReplicaReportResponse) RequestKind() kmsg.Request    { return new(ReplicaReportRequest) }
