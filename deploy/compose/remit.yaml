# Settings for every service: see docs/configuration.md. Keep secrets out of this
# file: write "${NAME:-}", and set NAME for the one service that needs it.

# A sample CRM, for the reference flow. Put your own tool servers in its place.
mcpServers:
  crm:
    command: remit
    args: [demo, crm]
