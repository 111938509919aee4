package coordinator

import (
	"slices"
	"testing"
)

// matcher subscribes to all topics, and may describe those in visible.
func (r *rig) matcher(id string, visible *[]string) *beater {
	r.checksACLs = true
	b := r.beater(id)
	b.req.SubscribedTopicRegex = new(".*")
	b.mayDescribe = func(topic string) bool { return slices.Contains(*visible, topic) }
	return b
}

func beatUntilSettled(members ...*beater) {
	for range 4 {
		pass(assignmentInterval)
		for _, b := range members {
			b.beat()
		}
	}
}

func (b *beater) wantTopics(want ...[16]byte) {
	b.r.t.Helper()
	var got [][16]byte
	for _, p := range b.owned {
		got = append(got, p.TopicID)
	}
	wantEqual(b.r.t, slices.Compact(got), want)
}

func TestAPatternMatchesOnlyWhatEachMemberMayDescribe(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		ofA, ofB := []string{"orders"}, []string{"users"}
		a, b := r.matcher("a", &ofA), r.matcher("b", &ofB)
		beatUntilSettled(a, b)
		a.wantTopics(ordersID)
		b.wantTopics(usersID)

		epoch := a.req.MemberEpoch
		r.apply()
		beatUntilSettled(a, b)
		wantEqual(t, a.req.MemberEpoch, epoch)

		ofA, ofB = []string{"orders", "users"}, nil
		r.apply()
		beatUntilSettled(a, b)
		a.wantTopics(ordersID, usersID)
		b.wantTopics()
	})
}

func TestANewCoordinatorGivesAPatternNoNewTopicsUntilItHearsFromTheMember(t *testing.T) {
	run(t, func(t *testing.T, r *rig) {
		ofA, ofB := []string{"orders"}, []string{"users"}
		a, b := r.matcher("a", &ofA), r.matcher("b", &ofB)
		beatUntilSettled(a, b)
		r.reload()
		ofB = append(ofB, "later")
		r.createTopic("later", [16]byte{9}, 1)
		beatUntilSettled(a)
		target := r.describeConsumers().Members[1].TargetAssignment.TopicPartitions
		wantEqual(t, len(target), 1)
		wantEqual(t, target[0].Topic, "users")

		beatUntilSettled(a, b)
		a.wantTopics(ordersID)
		b.wantTopics(usersID, [16]byte{9})
	})
}
