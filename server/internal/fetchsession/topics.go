package fetchsession

import "github.com/twmb/franz-go/pkg/kmsg"

// Kept returns the topic of each partition that an incremental fetch reads without naming it.
func (c *Cache) Kept(req *kmsg.FetchRequest) (topics []Topic) {
	if req.SessionEpoch == epochOpen || req.SessionEpoch == epochClose {
		return nil
	}
	forgotten := map[key]bool{}
	for _, t := range req.ForgottenTopics {
		for _, index := range t.Partitions {
			forgotten[key{Topic{t.Topic, t.TopicID}, index}] = true
		}
	}
	c.mu.Lock()
	defer c.unlock()
	if s := c.sessions[req.SessionID]; s != nil {
		for _, e := range s.order {
			if !forgotten[e.key()] {
				topics = append(topics, e.Topic)
			}
		}
	}
	return topics
}
