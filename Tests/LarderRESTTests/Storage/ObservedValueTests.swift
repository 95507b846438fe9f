import Larder
import LarderREST
import TestSupport
import TestTraits
import Testing

@MainActor
@Suite("Observable handles on resources", .throttled)
struct ObservedValueTests {
    @Test("An observed value loads a resource with one request, and rolls back an edit that the server refuses")
    func resource() async throws {
        let server = try HTTPServer { request in request.method == "GET" ? .json(#"["a"]"#) : HTTPServer.Reply(403) }
        let lists: Storage<String, [String]> = RESTService(baseURL: server.url).storage([String].self) { "lists/\($0)" }
        let observed = ObservedValue(MemoryStorage<String, [String]>().combined(with: lists), forKey: "mine")
        try await eventually { !observed.isLoading }
        observed.value?.append("b")
        #expect(observed.value == ["a", "b"])
        await observed.flush()
        #expect(observed.value == ["a"] && (observed.error as? StorageError)?.code == .accessDenied)
        #expect(server.requests.prefix(2).map(\.method) == ["GET", "PUT"])
    }
}
