package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/cmd/klamm/internal/cli"
	"github.com/klamm-broker/klamm/internal/client"
)

const (
	maxPasswordBytes = 4096
	passwordHelp     = "The password is asked for on a terminal, and else read from standard input."
)

func userCommand() *cobra.Command {
	cmd := cli.Family("user", "Manage the users that log in with SCRAM", userList(), userCreate(), userUpdate(), userDelete())
	cmd.Aliases = []string{"users"}
	return cmd
}

type user struct {
	Name       string   `json:"name"`
	Mechanisms []string `json:"mechanisms"`
}

func userNames(ctx context.Context, cl *kgo.Client) []string {
	users, _ := kadm.NewClient(cl).DescribeUserSCRAMs(ctx)
	return sortedKeys(users)
}

func userList() *cobra.Command {
	return &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List users", Args: cobra.NoArgs,
		Example: "  klamm user list",
		RunE: cli.Connected(func(s *cli.Session, _ []string) error {
			described, err := s.Admin.DescribeUserSCRAMs(s.Ctx)
			var users []user
			for _, d := range described.Sorted() {
				users = append(users, userOf(d.User, d.CredInfos))
			}
			return showTable(s, users, err, "There are no users. `klamm user create NAME` makes one.",
				[]any{"USER", "MECHANISMS"}, func(u user) []any { return []any{u.Name, u.Mechanisms} })
		}),
	}
}

func userOf(name string, credentials []kadm.CredInfo) user {
	u := user{Name: name}
	for _, c := range credentials {
		u.Mechanisms = append(u.Mechanisms, c.Mechanism.String())
	}
	slices.Sort(u.Mechanisms)
	return u
}

// credentialsOf fails with RESOURCE_NOT_FOUND for a user that has none.
func credentialsOf(s *cli.Session, name string) ([]kadm.CredInfo, error) {
	described, err := s.Admin.DescribeUserSCRAMs(s.Ctx, name)
	if err = cmp.Or(err, described[name].Err); errors.Is(err, kerr.ResourceNotFound) {
		return nil, client.Advise(client.About("user", name, client.Refusal(err, "no such user")), "See `klamm user list`.")
	}
	return described[name].CredInfos, client.About("user", name, err)
}

func userCreate() *cobra.Command {
	var mechanism string
	cmd := withPassword(&cobra.Command{
		Use: "create USER", Short: "Create a user", Long: "Create a user. " + passwordHelp,
		Example:           "  klamm user create alice\n  klamm user create bob --mechanism SCRAM-SHA-512 < password.txt",
		ValidArgsFunction: cobra.NoFileCompletions,
	}, "Created", func(s *cli.Session, name string) (wanted []kadm.CredInfo, err error) {
		if _, err := credentialsOf(s, name); !errors.Is(err, kerr.ResourceNotFound) {
			return nil, cmp.Or(err, client.Advise(fmt.Errorf("user %q exists already", name), "`klamm user update` changes a password."))
		}
		for _, m := range []kadm.ScramMechanism{kadm.ScramSha256, kadm.ScramSha512} {
			if mechanism == "" || strings.EqualFold(mechanism, m.String()) {
				wanted = append(wanted, kadm.CredInfo{Mechanism: m, Iterations: 4096})
			}
		}
		if len(wanted) == 0 {
			return nil, fmt.Errorf("--mechanism %q is not SCRAM-SHA-256 or SCRAM-SHA-512", mechanism)
		}
		return wanted, nil
	})
	cmd.Flags().StringVar(&mechanism, "mechanism", "", "allow only `NAME`, SCRAM-SHA-256 or SCRAM-SHA-512 (default: both)")
	cli.CompleteFlag(cmd, "mechanism", cli.Choices("SCRAM-SHA-256", "SCRAM-SHA-512"))
	return cmd
}

func userUpdate() *cobra.Command {
	return withPassword(&cobra.Command{
		Use: "update USER", Short: "Change a user's password", Long: "Change a user's password. " + passwordHelp,
		Example:           "  klamm user update alice",
		ValidArgsFunction: cli.Complete(userNames),
	}, "Updated", credentialsOf)
}

// withPassword has cmd store a password for each of the credentials that choose gives.
func withPassword(cmd *cobra.Command, verb string, choose func(*cli.Session, string) ([]kadm.CredInfo, error)) *cobra.Command {
	cmd.Flags().String("password", "", "use `PASSWORD`, which others on this machine may see")
	cmd.Args = cobra.ExactArgs(1)
	cmd.RunE = cli.Connected(func(s *cli.Session, names []string) error {
		credentials, err := choose(s, names[0])
		if err != nil {
			return err
		}
		password, err := readPassword(cmd)
		if err != nil {
			return err
		}
		if password == "" {
			return client.Advise(errors.New("the password is empty"), passwordHelp)
		}
		for _, c := range credentials { // A request may name a user only once.
			upsert := []kadm.UpsertSCRAM{{User: names[0], Mechanism: c.Mechanism, Iterations: c.Iterations, Password: password}}
			if err := alterUser(s, names[0], nil, upsert); err != nil {
				return err
			}
		}
		u := userOf(names[0], credentials)
		return cli.Show(cmd, u, func(p *cli.Page) { p.Line("%s user %q, for %s.", verb, u.Name, strings.Join(u.Mechanisms, " and ")) })
	})
	return cmd
}

func readPassword(cmd *cobra.Command) (string, error) {
	if given := cmd.Flag("password"); given.Changed {
		return given.Value.String(), nil
	}
	if cli.IsTerminal(cmd.InOrStdin()) {
		first, err := cli.AskSecret(cmd, "Password: ")
		if err != nil {
			return "", err
		}
		second, err := cli.AskSecret(cmd, "Once more: ")
		if err == nil && first != second {
			err = errors.New("the passwords differ; nothing was changed")
		}
		return first, err
	}
	text, err := cli.Await(cmd, func() (string, error) {
		text, err := io.ReadAll(io.LimitReader(cmd.InOrStdin(), maxPasswordBytes+1))
		return string(text), err
	})
	password := strings.TrimRight(strings.TrimPrefix(text, "\ufeff"), "\r\n")
	if len(text) > maxPasswordBytes || strings.ContainsAny(password, "\r\n\x00") || !utf8.ValidString(password) {
		return "", fmt.Errorf("standard input must hold just the password: one line of UTF-8, up to %d bytes", maxPasswordBytes)
	}
	return password, err
}

func alterUser(s *cli.Session, name string, remove []kadm.DeleteSCRAM, upsert []kadm.UpsertSCRAM) error {
	answers, err := s.Admin.AlterUserSCRAMs(s.Ctx, remove, upsert)
	return client.About("user", name, cmp.Or(err, client.Refusal(answers[name].Err, answers[name].ErrMessage)))
}

func userDelete() *cobra.Command {
	return cli.YesFlag(&cobra.Command{
		Use: "delete USER...", Aliases: []string{"rm"}, Short: "Delete users; their ACLs and quotas stay",
		Example: "  klamm user delete alice",
		Args:    cobra.MinimumNArgs(1), ValidArgsFunction: cli.Complete(userNames),
		RunE: cli.Connected(deleteUsers),
	})
}

func deleteUsers(s *cli.Session, names []string) (err error) {
	names = distinct(names)
	credentials := make([][]kadm.CredInfo, len(names))
	for i, name := range names {
		if credentials[i], err = credentialsOf(s, name); err != nil {
			return err
		}
	}
	if err := cli.Confirm(s.Cmd, "delete %s", named("user", names)); err != nil {
		return err
	}
	for i, name := range names {
		for _, c := range credentials[i] {
			if err := alterUser(s, name, []kadm.DeleteSCRAM{{User: name, Mechanism: c.Mechanism}}, nil); err != nil {
				return showDeleted(s, "user", names[:i], err)
			}
		}
	}
	return showDeleted(s, "user", names, nil)
}
