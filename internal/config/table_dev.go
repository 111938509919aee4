package config

var devSettings = []setting{
	{name: "dev.mode", kind: boolean, def: "false", traits: hidden,
		doc: "Offers controls for tests: faults, crashes, reset and snapshots. Never for data that matters."},
	{name: "seed.file", kind: text, def: noDefault, traits: hidden,
		doc: "YAML file of topics, configs, records, users and ACLs to apply at start."},
}

func (n *Node) readDev() error {
	n.Dev, n.SeedFile = n.get("dev.mode").bool(), n.get("seed.file").text
	return nil
}
