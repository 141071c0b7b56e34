package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/gale/gale/conf"
	"github.com/gale/gale/node/internal/program"
)

// programArgsUsage ends the ArgsUsage of a command that passes arguments on to a Go program.
const programArgsUsage = "[-- ARGS]"

type programArgsKey struct{}

// commandLine is what follows a command, sorted so that flags may stand before or after arguments.
type commandLine struct {
	flags, arguments, programArgs []string
}

func isHelpFlag(word string) bool { return word == "-h" || word == "--help" || word == "-help" }

func parseLine(command *cli.Command, words []string) (line commandLine, err error) {
	usage, takesProgramArgs := strings.CutSuffix(command.ArgsUsage, programArgsUsage)
	for i := 0; i < len(words); i++ {
		switch word := words[i]; {
		case word == "--" && takesProgramArgs:
			line.programArgs, i = words[i+1:], len(words)
		case word == "--":
			line.arguments, i = append(line.arguments, words[i+1:]...), len(words)
		case isHelpFlag(word):
			return commandLine{flags: []string{"--help"}}, nil
		case takesProgramArgs && len(line.arguments) > 0 && program.IsJar(line.arguments[len(line.arguments)-1]) && !strings.HasPrefix(word, "-"):
			line.programArgs, i = words[i:], len(words) // the main class, and all that is its own
		case len(word) < 2 || word[0] != '-':
			line.arguments = append(line.arguments, word)
		default:
			n, err := flagLength(command, words[i:])
			if err != nil {
				return line, err
			}
			line.flags = append(line.flags, words[i:i+n]...)
			i += n - 1
		}
	}
	return line, checkArguments(command.Name, strings.Fields(usage), line.arguments)
}

// flagLength returns how many of words belong to the flag that is the first of them.
func flagLength(command *cli.Command, words []string) (int, error) {
	typed, _, hasValue := strings.Cut(words[0], "=")
	var known []string
	for _, flag := range command.Flags {
		if !slices.Contains(flag.Names(), strings.TrimLeft(typed, "-")) {
			known = append(known, "--"+flag.Names()[0])
			continue
		}
		if described, ok := flag.(cli.DocGenerationFlag); hasValue || !ok || !described.TakesValue() {
			return 1, nil
		}
		if len(words) == 1 {
			return 0, fmt.Errorf("%s needs a value", typed)
		}
		return 2, nil
	}
	if _, err := strconv.ParseFloat(typed, 64); err == nil {
		return 0, fmt.Errorf("%s has no flag %s; put -- before an argument that starts with a dash", command.Name, typed)
	}
	return 0, fmt.Errorf("%s has no flag %s; %s", command.Name, typed, conf.Suggest(typed, known))
}

// checkArguments counts arguments against their names, of which those in brackets are optional.
func checkArguments(command string, names, arguments []string) error {
	if len(arguments) > len(names) && (len(names) == 0 || !strings.HasSuffix(names[len(names)-1], "...]")) {
		return fmt.Errorf("unexpected argument %q", arguments[len(names)])
	}
	if missing := names[min(len(arguments), len(names)):]; len(missing) > 0 && !strings.HasPrefix(missing[0], "[") {
		if n := len(arguments); n > 0 {
			return fmt.Errorf("%s needs a %s after the %s %q", command, missing[0], names[n-1], arguments[n-1])
		}
		return fmt.Errorf("%s needs a %s", command, missing[0])
	}
	return nil
}
