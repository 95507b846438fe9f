import Larder
import LarderTesting
import TestTraits
import Testing

@Suite(.throttled)
struct CustomStorageLawTests {
    private func check(_ make: () -> some StorageProtocol<String, Int>) async throws {
        try await checkStorageLaws(keys: ["a", "b", "c"], values: [1, 2, 3], makeStorage: make)
        try await checkStorageLaws(keys: ["a", "b", "c"], values: [1, 2, 3]) {
            make().combined(with: MemoryStorage<String, Int>())
        }
    }

    @Test("A storage made of closures obeys the laws, alone and as a front")
    func closures() async throws {
        try await check {
            let shelf = Shelf()
            return Storage<String, Int>(
                retrieve: { await shelf.values[$0] }, set: { await shelf.set($0, forKey: $1) },
                remove: { await shelf.remove(forKey: $0) })
        }
    }

    @Test("A struct, a class and an actor with three methods obey the laws, alone and as fronts")
    func conformers() async throws {
        try await check { StructStorage() }
        try await check { ClassStorage() }
        try await check { Shelf() }
    }

    @Test("A backend with only read and write obeys the laws, alone and as a front")
    func backend() async throws {
        try await check { Storage(backend: SmallestBackend()) }
    }
}

private actor Shelf: StorageProtocol {
    var values: [String: Int] = [:]

    func retrieve(forKey key: String) throws -> Int {
        guard let value = values[key] else { throw StorageError(.notFound, key: key) }
        return value
    }

    func set(_ value: Int, forKey key: String) { values[key] = value }

    func remove(forKey key: String) { values[key] = nil }
}

private struct StructStorage: StorageProtocol {
    let shelf = Shelf()

    func retrieve(forKey key: String) async throws -> Int { try await shelf.retrieve(forKey: key) }

    func set(_ value: Int, forKey key: String) async { await shelf.set(value, forKey: key) }

    func remove(forKey key: String) async { await shelf.remove(forKey: key) }
}

private final class ClassStorage: StorageProtocol {
    let values = Locked<[String: Int]>([:])

    func retrieve(forKey key: String) throws -> Int {
        guard let value = values.withLock({ $0[key] }) else { throw StorageError(.notFound, key: key) }
        return value
    }

    func set(_ value: Int, forKey key: String) { values.withLock { $0[key] = value } }

    func remove(forKey key: String) { values.withLock { $0[key] = nil } }
}

private actor SmallestBackend: StorageBackend {
    let context = BackendContext<String, Int>(name: "smallest", capabilities: .metadata)
    var entries: [String: Entry<Int>] = [:]

    func read(_ key: String, options: ReadOptions) -> Entry<Int>? { entries[key] }

    func write(_ mutation: Mutation<String, Int>, if condition: WriteCondition) -> Entry<Int>? {
        entries[mutation.key] = mutation.entry
        return nil
    }
}
