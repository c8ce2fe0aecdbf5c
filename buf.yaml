version: v2
modules:
  - path: proto
  - path: third_party/googleapis
    lint:
      ignore: [third_party/googleapis]
lint:
  use: [STANDARD]
  except:
    # Methods return the resource itself, so that REST replies are not wrapped.
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_REQUEST_STANDARD_NAME
    - RPC_RESPONSE_STANDARD_NAME
breaking:
  use: [FILE]
