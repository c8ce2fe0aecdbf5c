# Gives a gateway the tools of the sample CRM.
mcpServers:
  crm:
    command: remit
    args: [demo, crm]
