version: v2
inputs:
  - directory: proto
plugins:
  - local: protoc-gen-go
    out: .
    opt: module=github.com/remit/remit
  # Only the public API is served over gRPC and REST.
  - local: protoc-gen-go-grpc
    out: .
    opt: module=github.com/remit/remit
    exclude_types: [remit.mesh.v1]
  - local: protoc-gen-grpc-gateway
    out: .
    opt: module=github.com/remit/remit
