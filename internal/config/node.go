package config

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// Node holds the settings that are fixed when a node starts.
type Node struct {
	ID           int32
	IsBroker     bool
	IsController bool
	ClusterID    string // "" if not given
	Rack         *string

	Listeners           []Listener
	InterBrokerListener string // "" on a node that is no broker
	ControllerListener  string // the first of controller.listener.names, or ""

	// Voters is the controller quorum. A lone node is its own only voter. It
	// is empty when the quorum is to be found through BootstrapServers.
	Voters           []Voter
	BootstrapServers []string
	// InOneProcess says that the whole cluster starts together, as with --brokers.
	InOneProcess bool

	LogDirs     []string // absolute and distinct
	MetadataDir string   // absolute

	CreateTopics []TopicSpec
	InitialUsers []InitialUser
	TokenSecret  string // "" while delegation tokens are off

	Authorizer *Authorizer // nil while ACLs are off
	HTTP       *HTTP       // nil while HTTP is off

	Dev        bool   // dev.mode
	Disposable bool   // dev.disposable, in dev mode
	SeedFile   string // "" if there is none
	// Both are false outside dev mode.
	LowerReplicationFactor, LeaveOnDisconnect bool

	protocols map[string]Protocol // by listener
	static    map[string]string   // as given
	derived   map[string]string   // defaults that follow from other settings
}

// NewNode checks a node's raw settings. It returns one warning for each key
// that has no effect, and an error of one line for the first bad setting.
func NewNode(values map[string]string) (n *Node, warnings []string, err error) {
	n = &Node{static: make(map[string]string, len(values)), derived: map[string]string{}}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		warning, err := n.admit(name, values[name])
		if err != nil {
			return nil, nil, err
		}
		if warning != "" {
			warnings = append(warnings, warning)
		}
	}
	n.deriveDefaults()
	n.readDev()
	n.readAuthorizer()
	matchOverrides := func() error {
		unmatched, err := n.matchOverrides()
		warnings = append(warnings, unmatched...)
		return err
	}
	for _, step := range []func() error{
		n.readIdentity, n.checkZooKeeper, n.readListeners, matchOverrides, n.readQuorum, n.readFolders,
		n.readTopics, n.readUsers, n.readHTTP, n.layers().checkAddressLimits, n.checkJavaTrust, n.checkOrderings,
	} {
		if err := step(); err != nil {
			return nil, nil, err
		}
	}
	return n, warnings, nil
}

func (n *Node) admit(name, raw string) (warning string, err error) {
	s := rowOf(name)
	if s == nil {
		n.static[name] = raw
		return foreignKey(name, raw)
	}
	if s.def == noDefault && (s.kind == text || s.kind == password) && name == s.name && strings.TrimSpace(raw) == "" {
		return "", nil // Templates leave such keys blank.
	}
	if _, err := s.parseKey(name, raw); err != nil {
		return "", err
	}
	n.static[name] = raw
	if name == jaasKey {
		return ignored(name, needsMechanism), nil
	}
	if s.is(inert) {
		return ignored(name, inertReason(name)), nil
	}
	return "", nil
}

func (n *Node) layers() layers {
	return layers{{kmsg.ConfigSourceStaticBrokerConfig, n.static}, {kmsg.ConfigSourceDefaultConfig, n.derived}}
}

func (n *Node) get(name string) value { return n.layers().get(name) }

func (n *Node) has(name string) bool {
	_, ok := n.static[name]
	return ok
}

// refuse blames a setting, given or default.
func (n *Node) refuse(name, format string, args ...any) error {
	return rowOf(name).complain(name, n.get(name).text, fmt.Errorf(format, args...))
}

func (n *Node) deriveDefaults() {
	if session := n.get("broker.heartbeat.interval.ms").number * 9 / 2; session > n.get("broker.session.timeout.ms").number {
		n.derived["broker.session.timeout.ms"] = strconv.FormatInt(min(session, 1<<31-1), 10)
	}
	if n.has("advertised.listeners") {
		// Whoever advertises an address expects Kafka's default, not loopback.
		n.derived["listeners"] = "PLAINTEXT://:9092"
	}
}

func (n *Node) readIdentity() error {
	if alias := n.get("broker.id"); alias.number >= 0 {
		if n.has("node.id") && n.get("node.id").number != alias.number {
			return n.refuse("broker.id", "must equal node.id, which is %d", n.get("node.id").number)
		}
		n.static["node.id"] = alias.text
	}
	id := n.get("node.id")
	n.ID = int32(id.number)
	if n.has("node.id") {
		n.static["broker.id"] = id.text
	} else {
		delete(n.static, "broker.id")
		n.derived["broker.id"] = id.text
	}

	roles := n.get("process.roles").items
	if len(roles) == 0 {
		return n.refuse("process.roles", "must hold broker, controller or both")
	}
	n.IsBroker, n.IsController = slices.Contains(roles, "broker"), slices.Contains(roles, "controller")
	n.ClusterID = n.get("cluster.id").text
	n.Rack = n.get("broker.rack").pointer()
	return nil
}

func (n *Node) logDirsKey() string {
	if n.has("log.dirs") {
		return "log.dirs"
	}
	return "log.dir"
}

func (n *Node) readFolders() error {
	key := n.logDirsKey()
	for _, dir := range n.get(key).items {
		path, err := folderPath(dir)
		if err != nil {
			return n.refuse(key, "%w", err)
		}
		if slices.Contains(n.LogDirs, path) {
			return n.refuse(key, "names the folder %q twice", path)
		}
		n.LogDirs = append(n.LogDirs, path)
	}
	n.MetadataDir = n.LogDirs[0]
	if dir := n.get("metadata.log.dir"); dir.set {
		path, err := folderPath(dir.text)
		if err != nil {
			return n.refuse("metadata.log.dir", "%w", err)
		}
		n.MetadataDir = path
	}
	return nil
}

// folderPath refuses what would put the data somewhere that nobody meant.
func folderPath(dir string) (string, error) {
	switch {
	case strings.IndexAny(dir, `"'`) == 0:
		return "", errors.New("quotes would be part of the folder's name; leave them out")
	case strings.ContainsFunc(dir, unicode.IsControl):
		return "", errors.New("holds a control character; in a file a backslash is an escape, so write / instead")
	}
	return filepath.Abs(dir)
}

func (n *Node) readTopics() (err error) {
	if n.CreateTopics, err = parseTopicSpecs(n.get("create.topics").text); err != nil {
		return n.refuse("create.topics", "%w", err)
	}
	return nil
}

// checkOrderings checks the pairs of settings of which one bounds the other.
func (n *Node) checkOrderings() error {
	pairs := [][2]string{
		{"replica.fetch.wait.max.ms", "replica.socket.timeout.ms"},
		{"replica.fetch.wait.max.ms", "replica.lag.time.max.ms"},
		{"group.min.session.timeout.ms", "group.max.session.timeout.ms"},
		{"log.cleaner.min.compaction.lag.ms", "log.cleaner.max.compaction.lag.ms"},
	}
	if n.IsBroker && n.IsController {
		pairs = append(pairs, [2]string{"broker.heartbeat.interval.ms", "broker.session.timeout.ms"})
	}
	for _, kind := range groupKinds {
		beat, session := "group."+kind+".heartbeat.interval.ms", "group."+kind+".session.timeout.ms"
		if limit := n.get(session).number; n.get(beat).number >= limit {
			return n.refuse(beat, "must be below %s, which is %d", session, limit)
		}
	}
	for _, pair := range append(pairs, tunableOrderings()...) {
		low, high := n.get(pair[0]).number, n.get(pair[1]).number
		switch {
		case low <= high:
		case n.has(pair[0]):
			return n.refuse(pair[0], "must not exceed %s, which is %d", pair[1], high)
		default:
			return n.refuse(pair[1], "must be at least %s, which is %d", pair[0], low)
		}
	}
	return nil
}

func ignored(name, reason string) string {
	return fmt.Sprintf("setting %q is ignored: %s", name, reason)
}
