package wire

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type memoryFile struct {
	*bytes.Reader
	released int
}

func (f *memoryFile) OSFile() *os.File { return nil }
func (f *memoryFile) Release()         { f.released++ }

func flatten(t *testing.T, r *Response) []byte {
	t.Helper()
	var frame bytes.Buffer
	for data, records := range r.Parts() {
		frame.Write(data)
		if records.Length > 0 {
			_, err := frame.ReadFrom(io.NewSectionReader(records.File, records.Offset, records.Length))
			must(err)
		}
	}
	if r.Size() != int64(frame.Len()) || int(binary.BigEndian.Uint32(frame.Bytes())) != frame.Len()-4 {
		t.Fatalf("a frame of %d bytes has size %d and prefix % x", frame.Len(), r.Size(), frame.Bytes()[:4])
	}
	r.Release()
	return frame.Bytes()
}

func TestResponseHeaderHasTagsIfFlexibleButNotForAPIVersions(t *testing.T) {
	for r, tags := range map[kmsg.Response][]byte{
		&kmsg.HeartbeatResponse{Version: 3}:   nil,
		&kmsg.HeartbeatResponse{Version: 4}:   {0},
		&kmsg.ApiVersionsResponse{Version: 3}: nil,
	} {
		want := slices.Concat([]byte{0, 0, 1, 2}, tags, r.AppendTo(nil))
		if got := flatten(t, EncodeResponse(258, r))[4:]; !bytes.Equal(got, want) {
			t.Errorf("%T v%d: got % x, want % x", r, r.GetVersion(), got, want)
		}
	}
}

func asKmsg(r *FetchResponse, content []byte) *kmsg.FetchResponse {
	out := &kmsg.FetchResponse{Version: r.Version, ThrottleMillis: r.ThrottleMillis, ErrorCode: r.ErrorCode, SessionID: r.SessionID}
	if r.Version >= 16 { // kmsg would send the tag at any flexible version
		out.Brokers = r.Brokers
	}
	for _, t := range r.Topics {
		topic := kmsg.FetchResponseTopic{Topic: t.Name, TopicID: t.ID}
		for _, p := range t.Partitions {
			q := kmsg.NewFetchResponseTopicPartition()
			q.Partition, q.ErrorCode, q.PreferredReadReplica = p.Index, p.ErrorCode, p.PreferredReadReplica
			q.HighWatermark, q.LastStableOffset, q.LogStartOffset = p.HighWatermark, p.LastStableOffset, p.LogStartOffset
			q.RecordBatches = content[p.Records.Offset:][:p.Records.Length]
			if p.Aborted != nil {
				q.AbortedTransactions = []kmsg.FetchResponseTopicPartitionAbortedTransaction{}
			}
			for _, a := range p.Aborted {
				q.AbortedTransactions = append(q.AbortedTransactions, kmsg.FetchResponseTopicPartitionAbortedTransaction{ProducerID: a.ProducerID, FirstOffset: a.FirstOffset})
			}
			if p.Diverging != nil {
				q.DivergingEpoch.Epoch, q.DivergingEpoch.EndOffset = p.Diverging.Epoch, p.Diverging.EndOffset
			}
			if p.CurrentLeader != nil {
				q.CurrentLeader.LeaderID, q.CurrentLeader.LeaderEpoch = p.CurrentLeader.ID, p.CurrentLeader.Epoch
			}
			SetCompactionOffset(&q.UnknownTags, p.RemovableBelow)
			topic.Partitions = append(topic.Partitions, q)
		}
		out.Topics = append(out.Topics, topic)
	}
	return out
}

func TestFetchEncoderMatchesKmsg(t *testing.T) {
	content := wordy(1, 40_000)[0].Value
	for version := int16(4); version <= 18; version++ {
		file := &memoryFile{Reader: bytes.NewReader(content)}
		full := &FetchResponse{
			Version: version, ErrorCode: 70, ThrottleMillis: 5, SessionID: 6,
			Brokers: []kmsg.FetchResponseBroker{{NodeID: 1, Host: "a", Port: 2}, {NodeID: 3, Host: string(content[:200]), Port: 4, Rack: new("r")}},
			Topics: []FetchTopic{
				{Name: "first", ID: [16]byte{1, 15: 2}, Partitions: []FetchPartition{
					{Index: 1, HighWatermark: 9, LastStableOffset: 8, LogStartOffset: 7, PreferredReadReplica: -1, Records: FileRange{file, 10, 30_000}},
					{Index: 2, Aborted: []AbortedTransaction{{3, 4}, {5, 6}}, Records: FileRange{file, 0, 126}},
					{Index: 3, Aborted: []AbortedTransaction{}, PreferredReadReplica: 2, Records: FileRange{file, 5, 0}},
				}},
				{Name: "empty"},
				{Name: "last", Partitions: []FetchPartition{
					{ErrorCode: 6, CurrentLeader: &LeaderHint{3, 4}},
					{Diverging: &EpochEnd{5, 6}},
					{Diverging: &EpochEnd{5, 6}, CurrentLeader: &LeaderHint{3, 4}, RemovableBelow: 12, Records: FileRange{file, 1, 127}},
				}},
			},
		}
		for _, r := range []*FetchResponse{full, {Version: version}} {
			got, want := flatten(t, EncodeFetchResponse(9, r)), flatten(t, EncodeResponse(9, asKmsg(r, content)))
			if !bytes.Equal(got, want) {
				t.Errorf("v%d with %d topics differs from kmsg", version, len(r.Topics))
			}
		}
		if file.released != 4 {
			t.Errorf("v%d: 4 ranges were released %d times", version, file.released)
		}
	}
}
