package config

import (
	"strings"
	"testing"
)

func TestSetListenMovesTheFirstClientListener(t *testing.T) {
	for before, after := range map[string]string{
		"": "listeners=PLAINTEXT://[::1]:7",
		"listeners=C://:1,A://:2,B://:3 controller.listener.names=c": "listeners=C://:1,A://[::1]:7,B://:3",
		"listeners=A://:2 advertised.listeners=A://h:2":              "listeners=A://[::1]:7 advertised.listeners=A://h:7",
		"listeners=A://:2 advertised.listeners=A://h:12":             "listeners=A://[::1]:7",
	} {
		values := pairs(before)
		if err := SetListen(values, "[::1]:7"); err != nil {
			t.Fatal(err)
		}
		same(t, values, pairs(before+" "+after))
	}
	failsWith(t, SetListen(pairs(""), "9092"), `"9092" is not HOST:PORT`)
	failsWith(t, SetListen(pairs("listeners="), ":1"), `listeners=""`)
	failsWith(t, SetListen(pairs("listeners=C://:1 controller.listener.names=C"), ":1"), "no client listener")
}

func mustSpread(t *testing.T, settings string, brokers int) []*Node {
	t.Helper()
	values := pairs(settings)
	spread, err := Spread(values, brokers)
	if err != nil {
		t.Fatal(err)
	}
	same(t, values, pairs(settings))
	var nodes []*Node
	for _, values := range spread {
		nodes = append(nodes, mustNode(t, values))
	}
	return nodes
}

func TestSpreadGivesEachNodeItsOwnIDPortsAndFolders(t *testing.T) {
	nodes := mustSpread(t, `broker.id=7 log.dir=a,b metadata.log.dir=m controller.quorum.voters=7@h:9093
		listeners=PLAINTEXT://:9092,CTL://:9093 advertised.listeners=PLAINTEXT://h:19092,CTL://h:9093
		controller.listener.names=CTL listener.security.protocol.map=PLAINTEXT:PLAINTEXT,CTL:PLAINTEXT`, 4)
	same(t, nodes[2].Listeners, []Listener{
		{"PLAINTEXT", "PLAINTEXT", "", 9094, "h", 19094, false},
		{"CONTROLLER", "PLAINTEXT", "127.0.0.1", 0, "127.0.0.1", 0, true},
	})
	voters := []Voter{{1, "127.0.0.1:5"}, {2, "127.0.0.1:6"}, {3, "127.0.0.1:7"}}
	nodes[3].SetVoters(voters)
	same(t, nodes[3], &Node{
		ID: 4, IsBroker: true, InterBrokerListener: "PLAINTEXT", ControllerListener: "CONTROLLER", Voters: voters, InOneProcess: true,
		Listeners: []Listener{{"PLAINTEXT", "PLAINTEXT", "", 9095, "h", 19095, false}},
		LogDirs:   []string{abs(t, "a/broker-4"), abs(t, "b/broker-4")}, MetadataDir: abs(t, "m/broker-4"),
	})
	same(t, *find(t, nodes[3].Broker(nil, nil).DescribeBroker(), votersKey).Value, "1@127.0.0.1:5,2@127.0.0.1:6,3@127.0.0.1:7")
}

func TestSpreadMakesAnOddNumberOfVotersAndKeepsPortZero(t *testing.T) {
	for brokers, voters := range map[int]int{1: 1, 2: 1, 3: 3, 5: 3} {
		for i, n := range mustSpread(t, "listeners=PLAINTEXT://127.0.0.1:0", brokers) {
			same(t, len(n.Voters), voters)
			same(t, n.IsController, i < voters)
			same(t, n.Listeners[0].Port, 0)
		}
	}
}

func TestSpreadRefusesWhatDoesNotFit(t *testing.T) {
	for settings, want := range map[string]string{
		"listeners=A://:1,B://:3":      "brokers 1 and 3 would both use port 3",
		"listeners=PLAINTEXT://:65534": "leaves no port for broker 3",
		"log.dirs=":                    `log.dirs=""`,
	} {
		_, err := Spread(pairs(settings), 3)
		failsWith(t, err, want)
	}
	_, err := Spread(nil, 0)
	failsWith(t, err, "must be from 1")
}

func TestTopicSpecs(t *testing.T) {
	n := mustNode(t, map[string]string{"create.topics": ",a, b:3 ,c:1:2:compact,d:::compact,delete\ne"})
	same(t, n.CreateTopics, []TopicSpec{
		{"a", -1, -1, nil}, {"b", 3, -1, nil}, {"c", 1, 2, pairs("cleanup.policy=compact")},
		{"d", -1, -1, pairs("cleanup.policy=compact,delete")}, {"e", -1, -1, nil},
	})
	for spec, want := range map[string]string{
		"": "a name is", "..": "a name is", "a,b": "a name is", strings.Repeat("a", 250): "a name is",
		"a:x": "partitions must", "a:1:40000": "replicas must", "a:1:1:x": "cleanup.policy", "a:1:1:delete:1": "must be NAME",
	} {
		_, err := ParseTopicSpec(spec)
		failsWith(t, err, want)
	}
}
