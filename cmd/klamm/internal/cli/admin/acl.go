package admin

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli"
	"github.com/klamm-broker/klamm/internal/client"
)

func aclCommand() *cobra.Command {
	cmd := cli.Family("acl", "List, add and delete ACLs", aclList(), aclAdd(), aclDelete())
	cmd.Aliases = []string{"acls"}
	return cmd
}

func showACLs(s *cli.Session, acls []client.ACL, err error) error {
	return showTable(s, acls, err, "No ACL matches.", []any{"PRINCIPAL", "PERMISSION", "OPERATION", "TYPE", "NAME", "PATTERN", "HOST"},
		func(a client.ACL) []any {
			return []any{a.Principal, a.Permission, a.Operation, a.Type, a.Name, a.Pattern, a.Host}
		})
}

const operationNames = "read write create delete alter describe cluster-action describe-configs alter-configs idempotent-write all"

// aclFlags describe the ACLs to add, or a filter in which each flag narrows.
type aclFlags struct {
	principals, hosts, topics, groups, transactions, operationWords []string
	cluster, prefix, deny, allow                                    bool

	operations []kmsg.ACLOperation
	resources  []client.ACL // with only the type and the name
}

func withACLFlags(cmd *cobra.Command, run func(*cli.Session, *aclFlags) error) *cobra.Command {
	f, flags := new(aclFlags), cmd.Flags()
	flags.StringArrayVar(&f.principals, "principal", nil, "for `User:NAME`; a bare name is a user's")
	flags.StringSliceVar(&f.operationWords, "operation", nil, "the operations `NAME,...`: "+strings.ReplaceAll(operationNames, " ", ", "))
	flags.StringArrayVarP(&f.topics, "topic", "t", nil, "on the topic `NAME`, or '*'")
	flags.StringArrayVarP(&f.groups, "group", "g", nil, "on the group `NAME`, or '*'")
	flags.StringArrayVar(&f.transactions, "transactional-id", nil, "on the transactional id `NAME`, or '*'")
	flags.BoolVar(&f.cluster, "cluster", false, "on the cluster")
	flags.BoolVar(&f.prefix, "prefix", false, "the names are prefixes")
	flags.StringArrayVar(&f.hosts, "host", nil, "from the `ADDRESS`")
	flags.BoolVar(&f.allow, "allow", false, "that allow")
	flags.BoolVar(&f.deny, "deny", false, "that deny")
	cmd.MarkFlagsMutuallyExclusive("allow", "deny")
	cli.CompleteFlag(cmd, "topic", cli.Complete(cli.TopicNames))
	cli.CompleteFlag(cmd, "group", cli.Complete(cli.GroupNames))
	cli.CompleteFlag(cmd, "operation", cli.Choices(strings.Fields(operationNames)...))
	cmd.Args, cmd.ValidArgsFunction = cobra.NoArgs, cobra.NoFileCompletions
	cmd.RunE = cli.Connected(func(s *cli.Session, _ []string) error {
		if err := f.parse(); err != nil {
			return err
		}
		return run(s, f)
	})
	return cmd
}

func (f *aclFlags) parse() error {
	for i, principal := range f.principals {
		kind, name, typed := strings.Cut(principal, ":")
		switch {
		case !typed && principal != "":
			f.principals[i] = "User:" + principal
		case name == "":
			return fmt.Errorf("--principal %q has no name", principal)
		case strings.EqualFold(kind, "User"): // Brokers match it in this case only.
			f.principals[i] = "User:" + name
		}
	}
	for _, word := range f.operationWords {
		operation, err := kmsg.ParseACLOperation(word)
		if err != nil || operation == kmsg.ACLOperationAny {
			return fmt.Errorf("--operation %q is none of: %s", word, operationNames)
		}
		f.operations = append(f.operations, operation)
	}
	add := func(kind kmsg.ACLResourceType, names ...string) {
		for _, name := range names {
			f.resources = append(f.resources, client.ACL{Type: kind, Name: name})
		}
	}
	add(kmsg.ACLResourceTypeTopic, f.topics...)
	add(kmsg.ACLResourceTypeGroup, f.groups...)
	add(kmsg.ACLResourceTypeTransactionalId, f.transactions...)
	if f.cluster {
		add(kmsg.ACLResourceTypeCluster, "kafka-cluster")
	}
	return nil
}

func anyOrOneOf[T comparable](wanted []T, value T) bool {
	return len(wanted) == 0 || slices.Contains(wanted, value)
}

// matches takes a name as written, or with applying as one that prefixes and '*' cover.
func (f *aclFlags) matches(a client.ACL, applying bool) bool {
	prefixed := a.Pattern == kmsg.ACLResourcePatternTypePrefixed
	covers := func(r client.ACL) bool {
		if applying && !f.prefix {
			return r.Type == a.Type && (a.Name == r.Name || prefixed && strings.HasPrefix(r.Name, a.Name) || !prefixed && a.Name == "*")
		}
		return r.Type == a.Type && a.Name == r.Name && prefixed == f.prefix
	}
	denies := a.Permission == kmsg.ACLPermissionTypeDeny
	return (len(f.resources) == 0 && (prefixed || !f.prefix) || slices.ContainsFunc(f.resources, covers)) &&
		anyOrOneOf(f.principals, a.Principal) && anyOrOneOf(f.hosts, a.Host) && anyOrOneOf(f.operations, a.Operation) &&
		(denies || !f.deny) && (!denies || !f.allow)
}

func (f *aclFlags) find(s *cli.Session, applying bool) ([]client.ACL, error) {
	all, err := client.ACLs(s.Ctx, s.Client)
	return slices.DeleteFunc(all, func(a client.ACL) bool { return !f.matches(a, applying) }), err
}

func aclList() *cobra.Command {
	return withACLFlags(&cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List ACLs",
		Long:    "List the ACLs that match all the given flags. A topic or group also finds the\nprefixes and '*' that cover it.",
		Example: "  klamm acl list\n  klamm acl list --topic orders --principal alice",
	}, func(s *cli.Session, f *aclFlags) error {
		found, err := f.find(s, true)
		return showACLs(s, found, err)
	})
}

func aclAdd() *cobra.Command {
	cmd := withACLFlags(&cobra.Command{
		Use: "add", Aliases: []string{"create"}, Short: "Add ACLs",
		Long: "Add an ACL for each principal, operation and resource. They allow, from any\nhost, unless --deny or --host says otherwise.",
		Example: `  klamm acl add --principal alice --operation write --topic orders
  klamm acl add --principal bob --operation read --topic orders --group billing
  klamm acl add --principal ci --operation all --topic test- --prefix`,
	}, addACLs)
	cobra.CheckErr(errors.Join(cmd.MarkFlagRequired("principal"), cmd.MarkFlagRequired("operation")))
	cmd.MarkFlagsOneRequired("topic", "group", "transactional-id", "cluster")
	return cmd
}

func (f *aclFlags) bindings() (acls []client.ACL) {
	hosts := f.hosts
	if len(hosts) == 0 {
		hosts = []string{"*"}
	}
	for _, a := range f.resources {
		a.Pattern, a.Permission = kmsg.ACLResourcePatternTypeLiteral, kmsg.ACLPermissionTypeAllow
		if f.prefix && a.Type != kmsg.ACLResourceTypeCluster {
			a.Pattern = kmsg.ACLResourcePatternTypePrefixed
		}
		if f.deny {
			a.Permission = kmsg.ACLPermissionTypeDeny
		}
		for _, a.Principal = range f.principals {
			for _, a.Host = range hosts {
				for _, a.Operation = range f.operations {
					acls = append(acls, a)
				}
			}
		}
	}
	return acls
}

func addACLs(s *cli.Session, f *aclFlags) error {
	wanted := f.bindings()
	for _, a := range wanted {
		if stem, starred := strings.CutSuffix(a.Name, "*"); starred && (stem != "" || f.prefix) && a.Type == kmsg.ACLResourceTypeTopic {
			return client.Advise(fmt.Errorf("no topic can match %q", a.Name), "Write a prefix without the star and add --prefix, or write '*' alone.")
		}
	}
	added, err := client.AddACLs(s.Ctx, s.Client, wanted...)
	return showACLs(s, added, err)
}

func aclDelete() *cobra.Command {
	cmd := withACLFlags(&cobra.Command{
		Use: "delete", Aliases: []string{"rm", "remove"}, Short: "Delete ACLs",
		Long:    "Show the ACLs that match all the given flags, and delete them. Names match\nonly as they were added.",
		Example: "  klamm acl delete --principal alice --topic orders\n  klamm acl delete --principal bob --yes",
	}, deleteACLs)
	cmd.MarkFlagsOneRequired("principal", "topic", "group", "transactional-id", "cluster", "host")
	return cli.YesFlag(cmd)
}

// deleteACLs names each ACL in full, so that only those shown are deleted.
func deleteACLs(s *cli.Session, f *aclFlags) error {
	found, err := f.find(s, false)
	if err == nil && len(found) == 0 {
		err = client.Advise(errors.New("no ACL matches"), "See `klamm acl list`. A prefix needs --prefix.")
	}
	if err == nil && !cli.WantsJSON(s.Cmd) {
		err = showACLs(s, found, nil)
	}
	if err != nil {
		return err
	}
	if err := cli.Confirm(s.Cmd, "delete %s", cli.Count(len(found), "ACL")); err != nil {
		return err
	}
	if err := client.DeleteACLs(s.Ctx, s.Client, found...); err != nil {
		return err
	}
	return cli.Show(s.Cmd, found, func(p *cli.Page) { p.Line("Deleted %s.", cli.Count(len(found), "ACL")) })
}
