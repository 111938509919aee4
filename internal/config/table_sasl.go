package config

const (
	jaasKey          = "sasl.jaas.config"
	jaasFileKey      = "java.security.auth.login.config"
	krb5FileKey      = "java.security.krb5.conf"
	mechanismsKey    = "sasl.enabled.mechanisms"
	serverHandlerKey = "sasl.server.callback.handler.class"
	jwksKey          = "sasl.oauthbearer.jwks.endpoint.url"
	tokenEndpointKey = "sasl.oauthbearer.token.endpoint.url"

	kafkaSecurity      = "org.apache.kafka.common.security."
	bearerPackage      = kafkaSecurity + "oauthbearer."
	signedValidator    = bearerPackage + "OAuthBearerValidatorCallbackHandler"
	unsecuredValidator = bearerPackage + "internals.unsecured.OAuthBearerUnsecuredValidatorCallbackHandler"
)

var mechanismNames = []string{Plain, ScramSHA256, ScramSHA512, OAuthBearer, GSSAPI}

var saslSettings = []setting{
	{name: mechanismsKey, kind: list, def: GSSAPI, limit: someOf(mechanismNames...), traits: perListener,
		doc: "The mechanisms that a SASL listener offers."},
	{name: jaasKey, kind: password, def: noDefault, traits: perMechanism,
		doc: "A login module with its options. It counts only with a listener and a mechanism in front."},
	{name: jaasFileKey, kind: text, def: noDefault, traits: hidden,
		doc: "A JAAS file, for the mechanisms that have no sasl.jaas.config. Also read from KAFKA_OPTS."},
	{name: "sasl.mechanism.inter.broker.protocol", kind: text, def: GSSAPI, limit: oneOf(mechanismNames...),
		doc: "How this node logs in to brokers. Unless set, the listener's first mechanism stands in for a GSSAPI that it lacks."},
	{name: "sasl.mechanism.controller.protocol", kind: text, def: GSSAPI, limit: oneOf(mechanismNames...),
		doc: "The same for controllers."},
	{name: "sasl.server.max.receive.size", kind: integer, def: "524288", limit: atLeast(1), traits: perListener,
		doc: "The largest request before login, in bytes."},
	{name: "connection.failed.authentication.delay.ms", kind: integer, def: "100", limit: atLeast(0),
		doc: "How long the answer to a failed login is held back."},
	{name: "connections.max.reauth.ms", kind: long, def: "0", traits: perMechanism,
		doc: "How soon a connection must log in again. At 0, only when its token expires."},
	{name: serverHandlerKey, kind: text, def: noDefault, traits: perMechanism,
		limit: stockClass(signedValidator, unsecuredValidator, bearerPackage+"secured.OAuthBearerValidatorCallbackHandler",
			kafkaSecurity+"plain.internals.PlainServerCallbackHandler", kafkaSecurity+"scram.internals.ScramServerCallbackHandler",
			kafkaSecurity+"authenticator.SaslServerCallbackHandler"),
		doc: "For OAUTHBEARER, chooses between signed and unsecured tokens."},
	{name: "sasl.login.callback.handler.class", kind: text, def: noDefault, traits: perMechanism,
		limit: stockClass(bearerPackage+"OAuthBearerLoginCallbackHandler", bearerPackage+"secured.OAuthBearerLoginCallbackHandler",
			bearerPackage+"internals.unsecured.OAuthBearerUnsecuredLoginCallbackHandler"),
		doc: "Only checked: this node asks for its own token whenever a token endpoint is set."},
	{name: "sasl.client.callback.handler.class", kind: text, def: noDefault, traits: perMechanism,
		limit: stockClass(kafkaSecurity+"authenticator.SaslClientCallbackHandler", kafkaSecurity+"kerberos.KerberosClientCallbackHandler",
			bearerPackage+"internals.OAuthBearerSaslClientCallbackHandler"),
		doc: "Only checked."},
	{name: "sasl.login.class", kind: text, def: noDefault, traits: perMechanism,
		limit: stockClass(kafkaSecurity+"authenticator.DefaultLogin", kafkaSecurity+"kerberos.KerberosLogin",
			bearerPackage+"internals.OAuthBearerRefreshingLogin"),
		doc: "Only checked."},

	{name: jwksKey, kind: text, def: noDefault, limit: resourceURL, traits: perMechanism,
		doc: "Where the keys that sign tokens are published."},
	{name: "sasl.oauthbearer.jwks.endpoint.refresh.ms", kind: long, def: "3600000", limit: atLeast(0), traits: perMechanism,
		doc: "The age at which the keys are fetched again. A token with an unknown key has them fetched sooner."},
	{name: "sasl.oauthbearer.jwks.endpoint.retry.backoff.ms", kind: long, def: "100", limit: atLeast(0), traits: perMechanism,
		doc: "The least time between fetches. It doubles with each that does not bring the key wanted."},
	{name: "sasl.oauthbearer.jwks.endpoint.retry.backoff.max.ms", kind: long, def: "10000", limit: atLeast(0), traits: perMechanism,
		doc: "Where that doubling ends."},
	{name: "sasl.oauthbearer.expected.issuer", kind: text, def: noDefault, traits: perMechanism,
		doc: "The issuer that a signed token must name."},
	{name: "sasl.oauthbearer.expected.audience", kind: list, def: noDefault, traits: perMechanism,
		doc: "A signed token must name one of these audiences."},
	{name: "sasl.oauthbearer.allow.unverified.issuer", kind: boolean, def: "false", traits: perMechanism,
		doc: "Lets the expected issuer be left out."},
	{name: "sasl.oauthbearer.allow.unverified.audience", kind: boolean, def: "false", traits: perMechanism,
		doc: "Lets the expected audience be left out."},
	{name: "sasl.oauthbearer.clock.skew.seconds", kind: integer, def: "30", limit: atLeast(0), traits: perMechanism,
		doc: "How far the issuer's clock may be off."},
	{name: "sasl.oauthbearer.sub.claim.name", kind: text, def: "sub", traits: perMechanism,
		doc: "The claim that names the user."},
	{name: "sasl.oauthbearer.jwt.validator.class", kind: text, def: bearerPackage + "DefaultJwtValidator", traits: perMechanism,
		limit: stockClass(bearerPackage+"DefaultJwtValidator", bearerPackage+"BrokerJwtValidator"),
		doc:   "Only checked."},
	{name: "sasl.oauthbearer.jwt.retriever.class", kind: text, def: bearerPackage + "DefaultJwtRetriever", traits: perMechanism,
		limit: stockClass(bearerPackage+"DefaultJwtRetriever", bearerPackage+"ClientCredentialsJwtRetriever", bearerPackage+"FileJwtRetriever"),
		doc:   "Only checked."},
	{name: tokenEndpointKey, kind: text, def: noDefault, limit: resourceURL, traits: perMechanism,
		doc: "Where this node gets its own token, by the client credentials grant or from a file."},
	{name: "sasl.oauthbearer.client.credentials.client.id", kind: text, def: noDefault, traits: perMechanism,
		doc: "This node's name at the token endpoint, in place of the JAAS option clientId."},
	{name: "sasl.oauthbearer.client.credentials.client.secret", kind: password, def: noDefault, traits: perMechanism,
		doc: "Its secret, in place of the JAAS option clientSecret."},
	{name: "sasl.oauthbearer.scope", kind: text, def: noDefault, traits: perMechanism,
		doc: "The scope that it asks for, in place of the JAAS option scope."},
	{name: "sasl.oauthbearer.header.urlencode", kind: boolean, def: "false", traits: perMechanism,
		doc: "URL-encodes the name and the secret, as RFC 6749 asks."},

	{name: "sasl.kerberos.service.name", kind: text, def: noDefault, traits: perMechanism,
		doc: "The first part of the other nodes' principals. Unless set, that of this node's."},
	{name: "sasl.kerberos.principal.to.local.rules", kind: list, def: "DEFAULT", traits: perMechanism,
		doc: "Turns a Kerberos principal into a user's name. The first rule that applies wins."},
	{name: krb5FileKey, kind: text, def: noDefault, traits: hidden,
		doc: "The Kerberos configuration, if not /etc/krb5.conf. Also read from KAFKA_OPTS."},
}
