import Foundation
import Larder

extension SQLiteBackend {
    func endOfLog() async throws -> Int64 {
        try await withTier("preparing a fill", writes: true) { tier in
            if let end = try await tier.read(options, { try ChangeLog($0).position(for: .loads) }) { return end }
            return try await tier.write(options) { try ChangeLog($0.reader).start(for: .loads) }
        }
    }

    func metadata(of key: String) async throws -> EntryMetadata? {
        let bytes = try storedBytes(of: key)
        return try await withTier("reading", key: key) { tier in
            try await tier.read(options) { try $0.metadata(forKey: bytes) }
        }
    }

    func endClaims(matching _: KeyQuery) async throws {
        try await withTier("clearing", writes: true) { try await $0.remove(options) { try $0.logClearing() } }
    }
}
