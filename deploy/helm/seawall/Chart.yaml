apiVersion: v2
name: seawall
description: Seawall as a Service in front of what your pods call
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.23.0-0"
