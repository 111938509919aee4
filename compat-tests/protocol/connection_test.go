package protocol

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Where the parts of a frame from this client begin.
const (
	keyStart      = 4
	clientIDStart = 12
	clientIDEnd   = clientIDStart + 2 + len(clientID)
)

func TestWaitingFetchHoldsBackLaterAnswers(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1)
		fetched := send(c, waitingFetch(topic.fetchFrom(0, 0)))
		described := send(c, metadataRequest(12, topic.name))
		c.wantNoAnswerYet()
		c.another().fill(topic, 0, "a")
		equal(c, "fetched", c.values(c.onlyFetched(fetched()).RecordBatches), []string{"a"})
		equal(c, "described", text(only(c, described().Topics).Topic), topic.name)
	})
}

func TestPipelinedRequestsRunAndAnswerInOrder(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1)
		var checks []func()
		for i := range int64(50) {
			req := produceRequest(9, topic, 0, newBatch("a").encode())
			req.Acks = []int16{-1, 1}[i%2]
			produced := send(c, req)
			checks = append(checks, func() { equal(c, "base offset", c.onlyProduced(produced()).BaseOffset, i) })
			if i%5 == 4 {
				listed := send(c, listOffsetsRequest(7, topic, 0, latest))
				checks = append(checks, func() { equal(c, "end offset", c.onlyListed(listed()).Offset, i+1) })
			}
		}
		for _, check := range checks {
			check()
		}
	})
}

func TestUnsupportedRequestClosesTheConnection(t *testing.T) {
	standard.run(t, func(c *client) {
		for key, versions := range servedAPIs {
			if key == kmsg.ApiVersions {
				continue
			}
			for _, version := range []int16{versions.Min - 1, versions.Max + 1} {
				c.subtest(fmt.Sprint(key.Name(), "V", version), func(c *client) {
					req := key.Request()
					req.SetVersion(version)
					c.write(c.frame(req))
					c.wantClosed()
				})
			}
		}
		c.subtest("for controllers only", func(c *client) {
			c.write(c.frame(kmsg.NewPtrBrokerHeartbeatRequest()))
			c.wantClosed()
		})
	})
}

func TestBadFrameClosesOnlyItsOwnConnection(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1)
		bystander := send(c, waitingFetch(topic.fetchFrom(0, 0)))

		valid := c.frame(metadataRequest(1, "name"))
		flexible := c.frame(metadataRequest(12, "name"))
		for name, frame := range map[string][]byte{
			"negative size":             {0xff, 0xff, 0xff, 0xff},
			"zero size":                 {0, 0, 0, 0},
			"size above the limit":      binary.BigEndian.AppendUint32(nil, 100<<20+1),
			"greatest size":             {0x7f, 0xff, 0xff, 0xff},
			"HTTP":                      []byte("GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"),
			"TLS":                       {0x16, 0x03, 0x01, 0x02, 0x00, 0x01, 0x00, 0x01, 0xfc},
			"garbage":                   resized(bytes.Repeat([]byte{0xa5}, 1000)),
			"unknown key":               patched(valid, keyStart, 0x03, 0xe7),
			"header cut short":          resized(slices.Clone(valid[:clientIDStart-2])),
			"body cut short":            resized(slices.Clone(valid[:len(valid)-1])),
			"client id beyond the end":  patched(valid, clientIDStart, 0x7f, 0xff),
			"array beyond the end":      patched(valid, clientIDEnd, 0x7f, 0xff, 0xff, 0xff),
			"tag count beyond the end":  resized(append(slices.Clone(flexible[:clientIDEnd]), 0xff, 0xff, 0xff, 0xff, 0x07)),
			"varint that does not stop": resized(append(slices.Clone(flexible[:clientIDEnd+1]), bytes.Repeat([]byte{0xff}, 20)...)),
		} {
			c.subtest(name, func(c *client) {
				c.write(frame)
				c.wantClosed()
			})
		}

		c.another().fill(topic, 0, "a")
		equal(c, "the bystander's records", c.values(c.onlyFetched(bystander()).RecordBatches), []string{"a"})
	})
}

func TestRequestSizeLimitIsExact(t *testing.T) {
	tuned.run(t, func(c *client) {
		topic := c.newTopic(1)
		overhead := len(c.frame(produceRequest(7, topic, 0, []byte{}))) - 4
		c.wantCode("at the limit", c.produceBytes(7, topic, batchOfSize(tunedMaxRequestBytes-overhead).encode()).ErrorCode, nil)
		c.write(binary.BigEndian.AppendUint32(nil, tunedMaxRequestBytes+1))
		c.wantClosed()
	})
}

func TestUnusualButLegalFramesAreServed(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1)
		for name, write := range map[string]func(c *client, req *kmsg.MetadataRequest){
			"one byte at a time": func(c *client, req *kmsg.MetadataRequest) {
				for _, b := range c.frame(req) {
					c.write([]byte{b})
				}
			},
			"null client id": func(c *client, req *kmsg.MetadataRequest) {
				c.write(resized(slices.Replace(c.frame(req), clientIDStart, clientIDEnd, 0xff, 0xff)))
			},
			"unknown tag in the header": func(c *client, req *kmsg.MetadataRequest) {
				c.write(resized(slices.Replace(c.frame(req), clientIDEnd, clientIDEnd+1, 1, 99, 2, 'h', 'i')))
			},
			"unknown tag in the body": func(c *client, req *kmsg.MetadataRequest) {
				req.UnknownTags.Set(99, []byte("hi"))
				c.write(c.frame(req))
			},
			"bytes after the body": func(c *client, req *kmsg.MetadataRequest) {
				c.write(resized(append(c.frame(req), 1, 2, 3)))
			},
		} {
			c.subtest(name, func(c *client) {
				write(c, metadataRequest(12, topic.name))
				resp := kmsg.MetadataResponse{Version: 12}
				c.receive(c.correlationID, &resp)
				equal(c, "topic id", only(c, resp.Topics).TopicID, topic.id)
			})
		}
	})
}

func TestClientsThatVanishMidRequestHarmNoOne(t *testing.T) {
	standard.run(t, func(c *client) {
		topic := c.newTopic(1)
		waiting, halfway := c.another(), c.another()
		send(waiting, waitingFetch(topic.fetchFrom(0, 0)))
		frame := halfway.frame(produceRequest(9, topic, 0, newBatch("lost").encode()))
		halfway.write(frame[:len(frame)-1])
		waiting.wantNoAnswerYet()
		c.must(waiting.conn.Close())
		c.must(halfway.conn.Close())

		c.fill(topic, 0, "a")
		equal(c, "log", c.values(c.read(topic, 0, 0)), []string{"a"})
	})
}
