apiVersion: v2
name: tidings
description: A self-hosted chat backend, as one node with a volume or as a cluster
type: application
version: 0.1.0
# Older releases neither delete a removed node's volume nor evict a pod that is not ready.
kubeVersion: ">=1.27.0-0"
