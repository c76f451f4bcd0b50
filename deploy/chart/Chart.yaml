apiVersion: v2
name: extproc-guardrails
description: Envoy with an ext_proc sidecar that masks, retracts and halts LLM and agent traffic
type: application
version: 0.1.0
appVersion: 0.1.0
# Sidecar containers and the `sleep` hook are on by default from 1.30.
kubeVersion: ">=1.30.0-0"
keywords: [envoy, ext_proc, guardrails, llm]
