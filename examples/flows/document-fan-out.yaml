# Each task shows its agent one document. If the partner is revoked, what it held goes back to bidding.
name: document-fan-out
description: Summarise documents, with help from another company's agent.
input_schema:
  type: object
  required: [documents]
  properties:
    documents: {type: array}

agents:
  - name: partner-summariser
  - name: in-house-summariser

tasks:
  - id: summarise
    for_each: input.documents
    max_parallel: 16
    required_capabilities: [documents.summarise]
    context_prompt: Summarise this document in one sentence.
    output_schema:
      type: object
      required: [summary]
