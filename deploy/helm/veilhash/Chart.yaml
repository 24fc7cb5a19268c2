apiVersion: v2
name: veilhash
description: Keccak-256, SHA-3, SHA-256 and SM3 on encrypted data
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.27.0-0"
