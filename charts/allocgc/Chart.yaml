apiVersion: v2
name: allocgc
description: Finds and removes what Nomad, Swarm or Kubernetes left behind on a node
type: application
version: 0.1.0
appVersion: 0.1.0
keywords: [nomad, swarm, garbage-collection]
