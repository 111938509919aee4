package seed

import (
	"bytes"
	"context"
	"crypto/pbkdf2"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/internal/config"
	"github.com/klamm-broker/klamm/internal/metadata"
	"github.com/klamm-broker/klamm/server/internal/api"
	"github.com/klamm-broker/klamm/server/internal/node"
)

const (
	applyTimeout = 5 * time.Minute
	// maxCreations is what the controller takes in one request: topics, partitions and settings.
	maxCreations = 10_000
)

// An application is one run of Apply.
type application struct {
	*Seed
	nodes  []*node.Node
	first  *api.Broker
	logger *slog.Logger
}

// Apply adds what the cluster lacks; outside dev mode, only until one run has finished.
// Check must have passed, the nodes must have started after HoldClients, and AdmitClients
// must follow. It compares the seed with the cluster, so a run that was cut short is
// completed by the next.
func (s *Seed) Apply(ctx context.Context, nodes []*node.Node, logger *slog.Logger) error {
	ctx, cancel := context.WithTimeout(ctx, applyTimeout)
	defer cancel()
	a := &application{s, nodes, nodes[0].Broker(), logger}
	if err := a.run(ctx); err != nil {
		return fmt.Errorf("applying the seed: %w", err)
	}
	return nil
}

func (a *application) run(ctx context.Context) error {
	if spent, err := a.isSpent(); err != nil {
		return err
	} else if spent {
		return a.admitReplicas(ctx)
	}
	a.warnOfSettings()
	// Logins come before any request, so users must exist before a listener opens.
	for _, step := range []func(context.Context) error{
		a.setUsers, a.addACLs, a.awaitNodes, a.admitReplicas, a.createTopics, a.setConfigs, a.awaitNodes, a.writeRecords,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if a.first.Node.Dev {
		return nil
	}
	if err := a.syncRecords(); err != nil {
		return err
	}
	return a.noteApplied()
}

func (a *application) warnOfSettings() {
	if len(a.acls) > 0 && a.first.Access == nil {
		a.logger.Warn("the seed's ACLs have no effect until authorizer.class.name is set")
	}
	if len(a.users) > 0 && !offersSCRAM(a.first.Node) {
		a.logger.Warn("the seed's users cannot log in until a SASL listener offers SCRAM-SHA-256 or SCRAM-SHA-512")
	}
}

func offersSCRAM(cfg *config.Node) bool {
	return slices.ContainsFunc(cfg.Listeners, func(l config.Listener) bool {
		if !l.Protocol.UsesSASL() {
			return false
		}
		sasl, err := cfg.SASL(l.Name)
		return err == nil && slices.ContainsFunc(sasl.Mechanisms, func(m config.SASLMechanism) bool {
			return m.Name == config.ScramSHA256 || m.Name == config.ScramSHA512
		})
	})
}

func (a *application) admitReplicas(context.Context) error {
	for _, n := range a.nodes {
		n.AdmitReplicas()
	}
	return nil
}

// awaitNodes returns when every broker has acted on the changes so far.
func (a *application) awaitNodes(ctx context.Context) error {
	index := a.first.Control.Image().Index()
	for _, n := range a.nodes {
		if err := n.Broker().Views.Await(ctx, index); err != nil {
			return err
		}
	}
	return nil
}

func ask[Response kmsg.Response](ctx context.Context, b *api.Broker, req kmsg.Request) (none Response, err error) {
	req.SetVersion(req.MaxVersion())
	resp, err := b.Control.Do(ctx, req)
	if err != nil {
		return none, err
	}
	return resp.(Response), nil
}

func refusal(what string, code int16, message *string) error {
	if message != nil {
		return fmt.Errorf("%s: %s", what, *message)
	}
	return fmt.Errorf("%s: %w", what, kerr.ErrorForCode(code))
}

func (a *application) setUsers(ctx context.Context) error {
	// A request may name a user only once.
	for _, mechanism := range []int8{metadata.ScramSHA256, metadata.ScramSHA512} {
		req := kmsg.NewPtrAlterUserSCRAMCredentialsRequest()
		for _, u := range a.users {
			if u.isIn(a.first.Control.Image(), mechanism) {
				continue
			}
			salt := metadata.NewScramSalt()
			salted, err := u.saltedPassword(mechanism, salt, config.MinScramIterations)
			if err != nil {
				return err
			}
			req.Upsertions = append(req.Upsertions, kmsg.AlterUserSCRAMCredentialsRequestUpsertion{
				Name: u.name, Mechanism: mechanism, Iterations: config.MinScramIterations, Salt: salt, SaltedPassword: salted,
			})
		}
		if len(req.Upsertions) == 0 {
			continue
		}
		resp, err := ask[*kmsg.AlterUserSCRAMCredentialsResponse](ctx, a.first, req)
		if err != nil {
			return err
		}
		for _, r := range resp.Results {
			if r.ErrorCode != 0 {
				return refusal(fmt.Sprintf("user %q", r.User), r.ErrorCode, r.ErrorMessage)
			}
		}
	}
	return nil
}

func (u user) saltedPassword(mechanism int8, salt []byte, iterations int) ([]byte, error) {
	newHash := metadata.ScramHash(mechanism)
	return pbkdf2.Key(newHash, u.password, salt, iterations, newHash().Size())
}

// isIn reports whether the image has the user with this password.
func (u user) isIn(image *metadata.Image, mechanism int8) bool {
	stored, found := image.ScramCredential(u.name, mechanism)
	if !found {
		return false
	}
	salted, err := u.saltedPassword(mechanism, stored.Salt, stored.Iterations)
	return err == nil && bytes.Equal(stored.StoredKey, metadata.NewScramCredential(mechanism, stored.Salt, salted, stored.Iterations).StoredKey)
}

func (a *application) addACLs(ctx context.Context) error {
	if len(a.acls) == 0 {
		return nil
	}
	req := kmsg.NewPtrCreateACLsRequest()
	for _, acl := range a.acls { // the controller skips those that it has
		req.Creations = append(req.Creations, kmsg.CreateACLsRequestCreation{
			ResourceType: acl.ResourceType, ResourcePatternType: acl.Pattern, ResourceName: acl.Name,
			Principal: acl.Principal, Host: acl.Host, Operation: acl.Operation, PermissionType: acl.Permission,
		})
	}
	resp, err := ask[*kmsg.CreateACLsResponse](ctx, a.first, req)
	if err != nil {
		return err
	}
	for _, r := range resp.Results {
		if r.ErrorCode != 0 {
			return refusal("an ACL", r.ErrorCode, r.ErrorMessage)
		}
	}
	return nil
}

func (a *application) createTopics(ctx context.Context) error {
	image := a.first.Control.Image()
	var specs []config.TopicSpec
	creations := 0
	for _, t := range a.topics {
		if image.Topic(t.spec.Name) != nil {
			continue
		}
		cost := 1 + int(t.spec.Partitions) + len(t.spec.Configs)
		if creations += cost; creations > maxCreations {
			if err := a.nodes[0].EnsureTopics(ctx, specs, a.partOfCluster()); err != nil {
				return err
			}
			specs, creations = nil, cost
		}
		specs = append(specs, t.spec)
	}
	return a.nodes[0].EnsureTopics(ctx, specs, a.partOfCluster())
}

func (a *application) partOfCluster() bool { return len(a.nodes) == 1 && !node.IsLone(a.first.Node) }

func (a *application) setConfigs(ctx context.Context) error {
	image := a.first.Control.Image()
	req := kmsg.NewPtrIncrementalAlterConfigsRequest()
	set := func(kind kmsg.ConfigResourceType, name string, wanted, present map[string]string) {
		resource := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kind, ResourceName: name}
		for key, value := range wanted {
			if old, found := present[key]; !found || old != value {
				resource.Configs = append(resource.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: key, Value: &value})
			}
		}
		if len(resource.Configs) > 0 {
			req.Resources = append(req.Resources, resource)
		}
	}
	for _, t := range a.topics {
		if existing := image.Topic(t.spec.Name); existing != nil {
			set(kmsg.ConfigResourceTypeTopic, t.spec.Name, t.spec.Configs, existing.Configs)
		}
	}
	for _, g := range a.groups {
		set(kmsg.ConfigResourceTypeGroupConfig, g.name, g.configs, image.GroupConfigs(g.name))
	}
	if len(req.Resources) == 0 {
		return nil
	}
	resp, err := ask[*kmsg.IncrementalAlterConfigsResponse](ctx, a.first, req)
	if err != nil {
		return err
	}
	for _, r := range resp.Resources {
		if r.ErrorCode != 0 {
			return refusal(fmt.Sprintf("the configs of %q", r.ResourceName), r.ErrorCode, r.ErrorMessage)
		}
	}
	return nil
}
