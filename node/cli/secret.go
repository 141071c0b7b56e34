package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/mattn/go-isatty"
	"github.com/urfave/cli/v2"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/node/api"
)

func secretCommand() *cli.Command {
	return &cli.Command{
		Name:        "secret",
		Usage:       "set, list or delete the values that the cluster keeps for ${SECRET-NAME}",
		ArgsUsage:   "set|list|delete [NAME]",
		Description: "set reads the value from standard input, less one line end. No command shows a value.",
		Flags:       clientFlags(jsonFlag()),
		Action: func(c *cli.Context) error {
			verb := c.Args().First()
			action := map[string]func(*cli.Context, *api.Client) error{"set": setSecret, "list": listSecrets, "delete": deleteSecret}[verb]
			switch {
			case action == nil:
				return usageError{c.Command.Name, fmt.Sprintf("secret cannot %q; %s", verb, conf.Suggest(verb, []string{"set", "list", "delete"}))}
			case verb != "list" && c.NArg() < 2:
				return usageError{c.Command.Name, fmt.Sprintf("secret %s needs a NAME", verb)}
			}
			return withClient(action)(c)
		},
	}
}

func setSecret(c *cli.Context, client *api.Client) error {
	if isatty.IsTerminal(os.Stdin.Fd()) {
		return errors.New("a terminal would show the value; give it from a file or a pipe, as in:\n" +
			`read -rs value && printf %s "$value" | gale secret set NAME`)
	}
	// With a line end and one byte more, the node can tell that it is too long.
	given, err := io.ReadAll(io.LimitReader(os.Stdin, conf.MaxSecret+3))
	if err != nil {
		return fmt.Errorf("read standard input: %w", err)
	}
	value, hadEnd := strings.CutSuffix(string(given), "\n")
	if hadEnd {
		value = strings.TrimSuffix(value, "\r")
	}
	secret, err := client.SetSecret(c.Context, c.Args().Get(1), value)
	if err != nil {
		return err
	}
	return show(c, secret, func(w io.Writer, s api.Secret) {
		fmt.Fprintf(w, "${%s%s} is set.\n", conf.SecretPrefix, s.Name)
		if len(s.Outdated) > 0 {
			fmt.Fprintf(w, "These run with the earlier value until their next `gale apply`: %s.\n", listed(s.Outdated))
		}
	})
}

func listSecrets(c *cli.Context, client *api.Client) error {
	secrets, err := client.Secrets(c.Context)
	if err != nil {
		return err
	}
	if name := c.Args().Get(1); name != "" {
		if secrets = slices.DeleteFunc(secrets, func(s api.Secret) bool { return s.Name != name }); len(secrets) == 0 {
			return fmt.Errorf("the cluster has no secret %q", name)
		}
	}
	return show(c, secrets, func(w io.Writer, secrets []api.Secret) {
		t := newTable(w, "NAME", "SET", "USED BY")
		for _, s := range secrets {
			users := slices.Clone(s.UsedBy)
			for i, user := range users {
				if slices.Contains(s.Outdated, user) {
					users[i] += " (an earlier value)"
				}
			}
			t.row(s.Name, s.Time.Local().Format(time.RFC3339), strings.Join(users, ", "))
		}
		t.Flush()
	})
}

func deleteSecret(c *cli.Context, client *api.Client) error {
	name := c.Args().Get(1)
	if err := client.DeleteSecret(c.Context, name); err != nil {
		return err
	}
	return show(c, struct{}{}, func(w io.Writer, _ struct{}) { fmt.Fprintf(w, "${%s%s} is deleted.\n", conf.SecretPrefix, name) })
}
