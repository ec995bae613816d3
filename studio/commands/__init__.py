"""The subcommands of `heritage`. Each imports NumPy and its models only when it runs, to keep `--help` fast."""
