package cli

import "github.com/spf13/cobra"

func (a *app) configCommand() *cobra.Command {
	check := &cobra.Command{
		Use: "check", Aliases: []string{"validate"},
		Short:   "Check the config file and the environment, and start nothing",
		Example: "  remit config check --config remit.yaml",
		Args:    exactly(),
	}
	load := configFlags(check)
	check.RunE = func(*cobra.Command, []string) error {
		if _, err := load(); err != nil {
			return err
		}
		return a.show(map[string]bool{"valid": true}, "The settings are valid.")
	}
	return group("config", "Check a gateway's settings", check)
}
