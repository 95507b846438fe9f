import Foundation
import Larder
import LarderREST
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite("A real Kinto", .enabled(if: Programs.allow("kinto")), .throttled)
struct KintoTests {
    @Test("The laws hold alone and behind memory, over pages, and rival clients lose no update")
    func laws() async throws {
        let kinto = try await KintoServer(pageSize: 2)
        let statuses = Recorder<Int>()
        func records(in collection: String = UUID().uuidString) -> Storage<String, Profile> {
            // Kinto forbids storing what it gives to an account, which would leave the front with nothing to do.
            let options = RESTOptions(
                format: RESTFormat(envelope: "data"),
                responseTransformers: [{ statuses.add($0.status) }, { $0.headers["Cache-Control"] = "no-cache" }])
            let api = RESTService(
                baseURL: kinto.collectionsURL, options: options, credential: .basic(user: "a", password: "b"))
            let listing = RESTListing<String>(at: "\(collection)/records", paging: .header("Next-Page"))
            return api.storage(Profile.self, listing: listing) { "\(collection)/records/\($0)" }
        }
        let (keys, values) = (["a", "b", "c", "d", "e"], [Profile.ann, .bob, Profile(name: "Ç", bio: "\"\n")])
        // The storage is an origin, which is never filled.
        try await checkStorageLaws(keys: keys, values: values, options: .init(skipping: [.loading], randomSteps: 40)) {
            records()
        }
        // The storage caches a back that holds no deadlines, so a deadline only ends the copy.
        try await checkStorageLaws(
            keys: keys, values: values, options: .init(skipping: [.expiry], randomSteps: 40)
        ) {
            MemoryStorage<String, Profile>().combined(with: records())
        }
        #expect(Set(statuses.all).contains(304))

        let rivals = (0..<3).map { _ in records(in: "shared") }
        try await concurrently(12) { index in
            try await rivals[index % 3].update(forKey: "count", default: .ann) { $0.visits = ($0.visits ?? 0) + 1 }
        }
        #expect(try await rivals[0].retrieve(forKey: "count").visits == 12)
        try await rivals[0].set(contentsOf: Dictionary(uniqueKeysWithValues: keys.map { ($0, .ann) }))
        struct Record: Decodable, Identifiable { let id: String }
        let feed = RESTService(baseURL: kinto.collectionsURL, credential: .basic(user: "a", password: "b")).source(
            [Record].self, at: "shared/records", query: ["_sort": "id"], loading: .pages(.header("Next-Page")),
            options: RESTOptions(format: RESTFormat(envelope: "data")))
        for count in [2, 4, 6] { #expect(try await feed.loadNextPage().count == count) }
        #expect(feed.value?.map(\.id) == (keys + ["count"]).sorted() && !feed.state.hasNextPage)
        withExtendedLifetime(kinto) {}
    }
}
