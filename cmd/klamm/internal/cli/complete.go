package cli

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/klamm-broker/klamm/internal/client"
)

// completionTime is how long a press of Tab may wait for a broker.
const completionTime = 3 * time.Second

// Complete offers the shell the names that list gets from the cluster.
func Complete(list func(context.Context, *kgo.Client) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		cl, err := NewClient(cmd)
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		defer cl.Close()
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTime)
		defer cancel()
		return slices.DeleteFunc(list(ctx, cl), func(name string) bool {
			// Anyone may name a group, and some shells expand what they are offered.
			return !strings.HasPrefix(name, typed) || slices.Contains(args, name) || Text(name) != name || strings.ContainsAny(name, "$`<>")
		}), cobra.ShellCompDirectiveNoFileComp
	}
}

// CompleteFlag offers the shell values for a flag.
func CompleteFlag(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, complete))
}

// Choices offers the shell a fixed list.
func Choices(words ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}

// TopicNames is a list for Complete.
func TopicNames(ctx context.Context, cl *kgo.Client) []string {
	topics, _ := client.Topics(ctx, cl)
	return topics.Names()
}

// GroupNames is a list for Complete.
func GroupNames(ctx context.Context, cl *kgo.Client) (names []string) {
	groups, _ := client.ListGroups(ctx, cl)
	for _, g := range groups {
		names = append(names, g.Name)
	}
	return names
}
