package config

var userSettings = []setting{
	{name: "create.users", kind: password, def: noDefault, traits: hidden,
		doc: "SCRAM users of a new cluster, each as SCRAM-SHA-256=[name=NAME,password=PASSWORD], with commas between."},
	{name: "delegation.token.secret.key", kind: password, def: noDefault,
		doc: "Turns delegation tokens on. All brokers need the same key, and a new key voids all tokens."},
	{name: "delegation.token.max.lifetime.ms", kind: long, def: "604800000", limit: atLeast(1),
		doc: "Age beyond which no renewal keeps a token alive."},
	{name: "delegation.token.expiry.time.ms", kind: long, def: "86400000", limit: atLeast(1),
		doc: "How long a token lives after its creation or a renewal."},
	{name: "delegation.token.expiry.check.interval.ms", kind: long, def: "3600000", limit: atLeast(1),
		doc: "How often expired tokens are removed. None logs in meanwhile."},
}

func (b *Broker) readTokens() {
	get := b.layers.get
	b.TokenMaxLifetime = get("delegation.token.max.lifetime.ms").millis()
	b.TokenRenewalPeriod = get("delegation.token.expiry.time.ms").millis()
	b.TokenExpiryCheckInterval = get("delegation.token.expiry.check.interval.ms").millis()
}
