package main

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/urfave/cli/v3"

	"github.com/stubcheck/stubcheck/internal/console"
	"github.com/stubcheck/stubcheck/internal/input"
	"github.com/stubcheck/stubcheck/internal/runner"
	"github.com/stubcheck/stubcheck/internal/sweep"
)

func sweepCommand(con *console.Console) *cli.Command {
	const group = "Signatures"
	return &cli.Command{
		Name:  "sweep",
		Usage: "Generate the signatures most likely to show a fault, and run them",
		Description: `A sweep has every short signature, a cover of the calling convention's states,
and then random signatures of up to 255 slots.

Examples:
  stubcheck sweep --target all
  stubcheck sweep --duration 5m --seed 7
  stubcheck sweep --shard 2/4 --format junit > sweep.xml
  stubcheck sweep --list --target x86-64 | stubcheck jvm -`,
		Flags: slices.Concat(settingsFlags(input.Signatures), runnerFlags(), []cli.Flag{
			countFlag(group, "depth", "take every signature of up to `N` parameters", sweep.DefaultDepth, 0, sweep.MaxDepth),
			countFlag(group, "random", "take `N` random signatures", sweep.DefaultRandom, 0, math.MaxInt32),
			durationFlag(group, "duration", "take random signatures until `TIME`, such as 90s, has passed", 0),
			textFlag(group, "shard", "take only part `I/N`, with I from 1"),
			switchFlag(group, "list", "print the signatures, and run nothing"),
		}),
		Action: func(ctx context.Context, cmd *cli.Command) error {
			sweeps, err := planSweeps(cmd)
			if err != nil {
				return err
			}
			if !cmd.Bool("list") {
				return newRunner(con, cmd).Sweep(ctx, sweeps)
			}
			for _, name := range []string{"emitter", "frames", "skip", "format", "verbose"} {
				if cmd.IsSet(name) {
					return fmt.Errorf("--%s does not apply to --list, which only prints a signature file", name)
				}
			}
			return newRunner(con, cmd).List(ctx, sweeps)
		},
	}
}

func planSweeps(cmd *cli.Command) (*runner.Sweeps, error) {
	if err := refuseArguments(cmd); err != nil {
		return nil, err
	}
	in, err := inputOptions(cmd, input.Signatures)
	if err != nil {
		return nil, err
	}
	options := sweep.Options{Depth: cmd.Int("depth"), Random: cmd.Int("random"), Seed: cmd.Uint64("seed")}
	if cmd.IsSet("duration") && !cmd.IsSet("random") {
		options.Random = sweep.Endless
	}
	if cmd.IsSet("shard") {
		if options.Shard, err = sweep.ParseShard(cmd.String("shard")); err != nil {
			return nil, err
		}
	}
	return runner.PlanSweeps(in.Settings, options, cmd.Duration("duration"))
}
