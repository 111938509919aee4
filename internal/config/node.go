package config

// Node holds the settings that are fixed when a node starts.
type Node struct {
	ID           int32
	IsBroker     bool
	IsController bool
	ClusterID    string // "" if not given
	Rack         *string

	Listeners           []Listener
	InterBrokerListener string
	ControllerListener  string // the first of controller.listener.names, or ""

	// Voters is the controller quorum. A lone node is its own only voter.
	Voters           []Voter
	BootstrapServers []string

	LogDirs     []string // absolute
	MetadataDir string   // absolute

	CreateTopics []TopicSpec
}

// Listener is an address that the node accepts connections on.
type Listener struct {
	Name           string
	Protocol       string
	Host           string // "" is every interface
	Port           int    // 0 is any free port
	AdvertisedHost string // "" for a wildcard with nothing advertised
	AdvertisedPort int    // 0 is the bound port
	Controller     bool
}

// Voter is a member of the controller quorum.
type Voter struct {
	ID   int32
	Addr string // "" for a lone node without a controller listener
}

// TopicSpec is a topic to create at start.
type TopicSpec struct {
	Name       string
	Partitions int32 // -1 is the default
	Replicas   int16 // -1 is the default
	Configs    map[string]string
}
