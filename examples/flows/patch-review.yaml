# A patch must pass a test-runner agent, and then two of three reviewers.
name: patch-review
description: Fix a bug, test the patch and have it reviewed.
input_schema:
  type: object
  required: [bug]

tasks:
  - id: patch
    required_capabilities: [code.write]
    context_prompt: "Write a patch for this bug: ${{ input.bug }}"
    verification_prompt: "Does the patch fix this bug, and nothing else? ${{ input.bug }}"
    output_schema:
      type: object
      required: [diff]
    verification_stages:
      - policy: agent
        validators: [test-runner]
        tools: [{name: run_tests}]
      - policy: human
        validators: [reviewer-a, reviewer-b, reviewer-c]
        quorum: 2
