package main

import (
	"errors"
	"fmt"

	"github.com/urfave/cli/v3"

	"github.com/stubcheck/stubcheck/internal/input"
	"github.com/stubcheck/stubcheck/internal/input/sweep/prototypes"
	"github.com/stubcheck/stubcheck/internal/output/console"
	"github.com/stubcheck/stubcheck/internal/output/explain"
	"github.com/stubcheck/stubcheck/internal/runner"
	"github.com/stubcheck/stubcheck/prototype"
)

const bridgeGroup = "Bridges"

func conventionFlags() []cli.Flag {
	from := textFlag(bridgeGroup, "from", "the bridge is entered under `CONVENTION`: a name from \"stubcheck list conventions\", or a file")
	to := textFlag(bridgeGroup, "to", "it reaches its target under `CONVENTION`")
	from.TakesFile, to.TakesFile = true, true
	return []cli.Flag{from, to}
}

func bridgeFlags() []cli.Flag {
	return append(conventionFlags(),
		textFlag(bridgeGroup, "calls", "the `NAME` of its target (default: the only candidate)"),
		textFlag(bridgeGroup, "entry", "the `OFFSET` at which bare code is entered (default: 0)"),
		switchFlag(bridgeGroup, "probe-stack", "a large frame must touch its pages in order, as is always owed in a COFF object"))
}

func bridgeOptions(n *numbers) input.BridgeOptions {
	cmd := n.cmd
	return input.BridgeOptions{From: cmd.String("from"), To: cmd.String("to"), Calls: cmd.String("calls"), Entry: n.count("entry"), ProbeStack: cmd.Bool("probe-stack")}
}

// refuseFlags reports the first of some flags that is set.
func refuseFlags(cmd *cli.Command, where string, names ...string) error {
	for _, name := range names {
		if cmd.IsSet(name) {
			return fmt.Errorf("--%s does not apply to %s", name, where)
		}
	}
	return nil
}

// explainPrototype is explain with conventions and a signature, but no code.
func explainPrototype(con *console.Console, cmd *cli.Command, in input.Options) error {
	if err := refuseFlags(cmd, "a signature without code", "html", "at", "with", "line", "func", "calls", "entry", "base", "symbol", "probe-stack"); err != nil {
		return err
	}
	b, err := in.Bridge()
	if err != nil {
		return err
	}
	return explain.WritePlacements(con.Out, b, wantsJSON(cmd))
}

func planPrototypes(cmd *cli.Command, in input.Options) (*runner.PrototypeSweep, error) {
	options, err := sweepOptions(cmd)
	if err = errors.Join(err, in.RefuseJavaFlags()); err != nil {
		return nil, err
	}
	if !cmd.IsSet("depth") {
		options.Depth = prototypes.DefaultDepth
	} else if options.Depth > prototypes.MaxDepth {
		return nil, fmt.Errorf("for a bridge, --depth is at most %d", prototypes.MaxDepth)
	}
	from, to, err := in.Conventions()
	if err != nil {
		return nil, err
	}
	language, known := map[string]prototype.Language{"": prototypes.UsualLanguage(from, to), "c": prototype.C, "go": prototype.Go}[cmd.String("language")]
	if !known {
		return nil, errors.New("--language is c or go")
	}
	space, err := prototypes.NewSpace(from, to, language)
	return &runner.PrototypeSweep{Space: space, Options: options, Duration: cmd.Duration("duration")}, err
}
