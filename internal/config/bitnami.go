package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// imageClientAuthKey is how Bitnami's image asks for client certificates.
const imageClientAuthKey = "tls.client.auth"

// An imageUser is given by the variables of Bitnami's image, whose script writes login modules for it.
type imageUser struct{ name, password string }

// resolveImageUsers replaces KAFKA_CLIENT_USERS and the like with the settings that they stand for.
// Unlike that image, it has no default user or password.
func resolveImageUsers(values map[string]string) error {
	clients, err := takeUsers(values, "client.users", "client.passwords")
	if err != nil {
		return err
	}
	brokers, err := takeUsers(values, "inter.broker.user", "inter.broker.password")
	if err != nil {
		return err
	}
	controllers, err := takeUsers(values, "controller.user", "controller.password")
	if err != nil {
		return err
	}
	clientListener := strings.ToUpper(values["client.listener.name"])
	delete(values, "client.listener.name")
	if len(clients)+len(brokers)+len(controllers) == 0 {
		return nil
	}

	setDefault(values, mechanismsKey, Plain+","+ScramSHA256+","+ScramSHA512)
	n, err := draft(values, "listeners", "controller.listener.names", mechanismsKey)
	if err != nil {
		return err
	}
	bound, err := n.endpoints("listeners")
	if err != nil {
		return err
	}
	bound = slices.DeleteFunc(bound, func(e endpoint) bool { return slices.Contains(n.controllerNames(), e.name) })
	for _, name := range n.controllerNames() {
		n.giveUsers(name, controllers)
	}
	for _, e := range bound {
		switch betweenBrokers := strings.EqualFold(e.name, cmp.Or(values["inter.broker.listener.name"], values["security.inter.broker.protocol"])); {
		case len(bound) == 1 || betweenBrokers && e.name == clientListener:
			n.giveUsers(e.name, slices.Concat(brokers, clients))
		case betweenBrokers:
			n.giveUsers(e.name, brokers)
		default:
			n.giveUsers(e.name, clients)
		}
	}
	return nil
}

// takeUsers removes a pair of keys. Those for clients hold lists.
func takeUsers(values map[string]string, namesKey, passwordsKey string) ([]imageUser, error) {
	items := func(key string) []string {
		defer delete(values, key)
		return strings.FieldsFunc(values[key], func(r rune) bool { return strings.HasSuffix(key, "s") && (r == ',' || r == ';') })
	}
	names, passwords := items(namesKey), items(passwordsKey)
	if len(names) != len(passwords) {
		return nil, fmt.Errorf("%s must hold one password for each user in %s", variableName(passwordsKey), variableName(namesKey))
	}
	var users []imageUser
	for i, name := range names {
		if strings.ContainsAny(name+passwords[i], "\"\n") {
			return nil, fmt.Errorf("%s and %s cannot hold a double quote or a line break", variableName(namesKey), variableName(passwordsKey))
		}
		users = append(users, imageUser{strings.TrimSpace(name), strings.TrimSpace(passwords[i])})
	}
	return users, nil
}

func variableName(key string) string {
	return "KAFKA_" + strings.ToUpper(strings.ReplaceAll(key, ".", "_"))
}

// giveUsers lets the users log in on a listener, if that uses SASL. The node dials it as the first.
func (n *Node) giveUsers(listener string, users []imageUser) {
	protocols, _ := parseProtocolMap(n.get(protocolMapKey).text) // NewNode reports a bad one.
	if len(users) == 0 || !protocols[listener].UsesSASL() {
		return
	}
	quote := func(text string) string { return `"` + strings.ReplaceAll(text, `\`, `\\`) + `"` }
	enabled, _ := n.layers().forListener(listener, "", mechanismsKey)
	for _, mechanism := range enabled.items {
		module := fmt.Sprintf("%s required username=%s password=%s", moduleClasses[mechanism], quote(users[0].name), quote(users[0].password))
		switch mechanism {
		case Plain:
			for _, u := range users {
				module += " " + quote("user_"+u.name) + "=" + quote(u.password)
			}
		case ScramSHA256, ScramSHA512:
			for _, u := range users {
				entry := fmt.Sprintf(`%s=[name="%s",password="%s"],`, mechanism, u.name, u.password)
				if !strings.Contains(n.static["create.users"], entry) {
					n.static["create.users"] = entry + n.static["create.users"]
				}
			}
		default:
			continue
		}
		if !n.has(jaasFileKey) {
			setDefault(n.static, overrideKey(listener+"."+mechanism, jaasKey), module+";")
		}
	}
}

func setDefault(values map[string]string, key, raw string) {
	if values[key] == "" {
		values[key] = raw
	}
}
