apiVersion: v2
name: remit
description: An agent delegation gateway, as six services and NATS.
type: application
version: 0.1.0
kubeVersion: ">=1.30.0-0"
