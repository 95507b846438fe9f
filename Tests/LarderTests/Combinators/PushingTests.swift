import Foundation
import LarderTesting
import TestSupport
import TestTraits
import Testing

@testable import Larder

@Suite(.throttled)
struct PushingTests {
    let shared = PuppetTier(capabilities: [.metadata, .sharedUpdates])
    let server = PuppetTier("server")

    @Test("An update runs again if another process writes the front during the push", arguments: [false, true])
    func overtaken(isThenRefused: Bool) async throws {
        let stack = shared.pushing(to: MemoryStorage()).pushing(to: server)
        try await stack.set(1, forKey: "a")
        let pushing = server.pauseNext(.afterWrite)
        async let updated = try? stack.update(forKey: "a") { value in
            if isThenRefused, value == 10 { throw TestFailure() }
            value += 1
        }
        try await pushing.waitUntilReached()

        shared.tamper("a", Entry(10))
        pushing.release()

        #expect(await updated == (isThenRefused ? nil : 11))
        #expect(shared.contents == ["a": isThenRefused ? 10 : 11])
        #expect(server.contents == shared.contents)
    }

    @Test("Two processes lose none of each other's updates")
    func processes() async throws {
        let folder = try TemporaryFolder()
        try await concurrently(2) { _ in
            try await ChildProcess(Programs.built("DiskChild"), [folder.url.path, "standard", "count-pushing"])
                .waitForSuccess()
        }

        #expect(try await DiskStorage(directory: folder.url).mapJSONObject(Int.self).retrieve(forKey: "count") == 400)
    }
}
