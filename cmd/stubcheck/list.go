package main

import (
	"context"

	"github.com/urfave/cli/v3"

	"github.com/stubcheck/stubcheck/internal/output/catalog"
	"github.com/stubcheck/stubcheck/internal/output/console"
	"github.com/stubcheck/stubcheck/internal/output/report"
)

func listCommand(con *console.Console) *cli.Command {
	list := &cli.Command{
		Name:  "list",
		Usage: "Describe the targets, conventions, checks, routines or events that this build knows",
		Description: `Examples:
  stubcheck list checks
  stubcheck list targets --format json`,
		Flags:  []cli.Flag{formatFlag(report.JSON)},
		Action: needSubcommand,
	}
	for _, topic := range catalog.Topics() {
		list.Commands = append(list.Commands, &cli.Command{
			Name:  topic.Name,
			Usage: topic.Usage,
			Action: func(_ context.Context, cmd *cli.Command) error {
				if err := refuseArguments(cmd); err != nil {
					return err
				}
				return topic.Write(con, report.Format(cmd.String("format")))
			},
		})
	}
	return list
}
