package config

var devSettings = []setting{
	{name: "dev.mode", kind: boolean, def: "false", traits: hidden,
		doc: "Offers controls for tests: faults, crashes, reset and snapshots. Never for data that matters."},
	{name: "dev.lower.replication.factor", kind: boolean, def: "true", traits: hidden,
		doc: "In dev mode, a new topic's replication factor is lowered to the number of brokers."},
	{name: "dev.leave.on.disconnect", kind: boolean, def: "true", traits: hidden,
		doc: "In dev mode, a dynamic member leaves its group once its connections have all closed and a heartbeat is a second late."},
	{name: "dev.disposable", kind: boolean, def: "false", traits: hidden,
		doc: "In dev mode, nothing is synced and a stop is as abrupt as a crash. --ephemeral sets it."},
	{name: "seed.file", kind: text, def: noDefault, traits: hidden,
		doc: "YAML file of topics, configs, records, users and ACLs to apply at start."},
}

func (n *Node) readDev() {
	n.Dev, n.SeedFile = n.get("dev.mode").bool(), n.get("seed.file").text
	n.LowerReplicationFactor = n.Dev && n.get("dev.lower.replication.factor").bool()
	n.LeaveOnDisconnect = n.Dev && n.get("dev.leave.on.disconnect").bool()
	n.Disposable = n.Dev && n.get("dev.disposable").bool()
}
