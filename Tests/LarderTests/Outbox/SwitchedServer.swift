import Larder
import TestSupport

/// A remote that can be switched off, and that records what it was sent.
///
/// It refuses the key `forbidden`, and is always unavailable for keys that start with `broken`.
final class SwitchedServer: Sendable {
    let values = MemoryStorage<String, Int>()
    let received = Recorder<String>()
    let calls = Locked(0)
    let isOnline = Locked(false)
    let losesReplies = Locked(false)

    var storage: Storage<String, Int> {
        Storage(
            name: "server",
            retrieve: { [self] key in
                try connect(for: key)
                return try await values.retrieveIfPresent(forKey: key)
            },
            set: { [self] in try await write($0, $1) }, remove: { [self] in try await write(nil, $0) })
    }

    private func connect(for key: String) throws {
        calls.withLock { $0 += 1 }
        guard isOnline.withLock({ $0 }), !key.hasPrefix("broken") else { throw TestFailure("offline") }
    }

    private func write(_ value: Int?, _ key: String) async throws {
        try connect(for: key)
        guard key != "forbidden" else { throw StorageError(.accessDenied) }
        if let value { try await values.set(value, forKey: key) } else { try await values.remove(forKey: key) }
        received.add("\(key)=\(value.map(String.init) ?? "nil")")
        if losesReplies.withLock({ $0 }) { throw TestFailure("the reply was lost") }
    }
}
