import Foundation
import Larder
import LarderREST
import TestSupport
import TestTraits
import Testing

@Suite("A write that a redirect has turned into a GET", .throttled)
struct RedirectedWriteTests {
    private let atOnce = Backoff(initial: .zero)

    @Test("It is not sent again when the connection of the GET is dropped")
    func droppedConnection() async throws {
        let server = try HTTPServer { request in
            guard request.method == "GET" else { return Reply(303, headers: ["Location": "/done"]) }
            throw TestFailure()
        }
        let profiles = server.api.profiles().retrying(backoff: atOnce)
        #expect(try await storageError { try await profiles.set(.ann, forKey: "a") }?.code == .rejected)
        #expect(server.log.count { $0 == "PUT /profiles/a" } == 1)
    }

    @Test("It is not sent again when the GET times out, but is when the write itself does")
    func timeout() async throws {
        let methods = Recorder<RESTMethod>()
        let api = try StubTransport { request in
            methods.add(request.method)
            guard methods.all.count == 2 else { throw URLError(.timedOut) }
            return RESTResponse(status: 303, headers: ["Location": "/done"])
        }.service()
        let profiles = api.profiles().retrying(attempts: 5, backoff: atOnce)
        #expect(try await storageError { try await profiles.set(.ann, forKey: "a") }?.code == .rejected)
        #expect(methods.all == [.put, .put, .get])
    }
}
