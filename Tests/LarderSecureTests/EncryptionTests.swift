import Foundation
import Larder
import LarderSecure
import LarderTesting
import TestSupport
import TestTraits
import Testing

@Suite(.throttled)
struct EncryptionTests {
    let bytes = MemoryStorage<String, Data>()
    let key = EncryptionKey.random()
    let secret = Data("two spoons of sugar".utf8)

    @Test("Encrypted storages keep the laws, with hashed keys too", arguments: [false, true])
    func laws(hashesKeys: Bool) async throws {
        try await checkStorageLaws(keys: ["a", "", "caf\u{E9}", "a\0b"], values: [Data(), secret, Data(count: 5_000)]) {
            let encrypted = MemoryStorage<String, Data>().encrypted(using: key)
            return hashesKeys ? encrypted.hashingKeys(using: key) : encrypted
        }
    }

    // Python's `cryptography` and `hmac` made both from the documented layout.
    @Test(
        "The fixture and its hashed name are found under either spelling of the key", arguments: ["\u{E9}", "e\u{301}"])
    func fixture(ending: String) async throws {
        let key = try EncryptionKey(data: Data(0..<32))
        let file = Programs.packageRoot.appending(path: "Tests/LarderSecureTests/Fixtures/Encrypted/v1.bin")
        try await bytes.set(Data(contentsOf: file), forKey: "café")
        try await bytes.set(secret, forKey: "e89b8d96c12d2f900b588daff9778bcf598c0d4049fbbb14270a0dfaa58c2d1c")

        let reader = bytes.asReadOnlyStorage()
        #expect(try await reader.encrypted(using: key).retrieve(forKey: "caf" + ending) == secret)
        #expect(try await reader.hashingKeys(using: key).retrieve(forKey: "caf" + ending) == secret)
    }

    #if os(Linux)
    @Test("A write that is made as the process exits still has its cipher")
    func exiting() async {
        await #expect(processExitsWith: .success) {
            try await runNowAndDuringExit {
                try await MemoryStorage<String, Data>().encrypted(using: .random()).set(Data(), forKey: "a")
            }
        }
    }
    #endif

    @Test("Neither the value nor its name is stored, and no two writes look alike")
    func hiding() async throws {
        let writer = bytes.asWriteOnlyStorage().encrypted(using: key).hashingKeys(using: key)
        var stored: Set<Data> = []
        for _ in 0..<2 {
            try await writer.set(secret, forKey: "recipe")
            let name = try #require(try await bytes.keys().collect().first)
            #expect(name.count == 64 && name.allSatisfy(\.isHexDigit))
            stored.insert(try await bytes.retrieve(forKey: name))
        }
        #expect(stored.count == 2 && stored.allSatisfy { $0.range(of: Data("sugar".utf8)) == nil })
    }

    @Test("Any changed bit, any cut, and a move to another key fail, each with its code")
    func tampering() async throws {
        let encrypted = bytes.encrypted(using: key)
        try await encrypted.set(secret, forKey: "k")
        let stored = try await bytes.retrieve(forKey: "k")
        func code(reading data: Data, as name: String = "k") async throws -> StorageError.Code? {
            try await bytes.set(data, forKey: name)
            return try await storageError { try await encrypted.retrieve(forKey: name) }?.code
        }

        #expect(try await code(reading: stored, as: "other") == .corrupt)
        for index in stored.indices {
            var changed = stored
            changed[index] ^= 2
            #expect(try await code(reading: changed) == (index < 4 ? .undecodable : index < 12 ? .wrongKey : .corrupt))
            #expect(try await code(reading: stored.prefix(index)) == (index < 3 ? .undecodable : .corrupt))
        }
    }

    @Test("A wrong key is never a miss, and never overwrites")
    func wrongKey() async throws {
        try await bytes.encrypted(using: key).set(secret, forKey: "k")
        let wrong = bytes.encrypted(using: .random()).treatingUndecodableAsMissing().defaulting(to: Data())
        let errors = [
            try await storageError { try await wrong.retrieveIfPresent(forKey: "k") },
            try await storageError { try await wrong.retrieve(forKey: "k") { Data() } },
            try await storageError { try await wrong.update(forKey: "k") { $0.append(1) } },
        ]
        #expect(errors.map { $0?.code } == [.wrongKey, .wrongKey, .wrongKey])
        #expect(errors[0]?.message.contains("\(key)") == true)
        #expect(try await bytes.encrypted(using: key).retrieve(forKey: "k") == secret)
    }

    @Test("Re-encrypting retires the old key, and keeps deadlines and tags")
    func rotation() async throws {
        let (clock, newKey) = (TestStorageClock(), EncryptionKey.random())
        let old = bytes.withClock(clock).encrypted(using: key)
        try await old.set(secret, forKey: "brief", expiresIn: .seconds(10))
        try await old.set(secret, forKey: "tagged", tags: ["t"])
        let both = bytes.encrypted(using: newKey, previousKeys: [key])
        try await both.set(secret, forKey: "new")
        #expect(try await both.retrieve(forKey: "brief") == secret)

        #expect(try await bytes.reencrypt(using: newKey, previousKeys: [key]) == 2)
        #expect(try await bytes.reencrypt(using: newKey, previousKeys: [key]) == 0)
        let new = bytes.encrypted(using: newKey)
        #expect(try await Array(new.retrieve(forKeys: ["brief", "tagged", "new"]).values) == [secret, secret, secret])
        clock.advance(by: .seconds(10))
        try await new.removeAll(tagged: "t")
        #expect(try await new.keys().collect() == ["new"])
    }

    @Test("Re-encrypting goes on past a value that it cannot open, leaves it, and then throws")
    func rotationPastFailure() async throws {
        let (stranger, newKey) = (EncryptionKey.random(), EncryptionKey.random())
        let names = (0..<20).map(String.init)
        for name in names { try await bytes.encrypted(using: key).set(secret, forKey: name) }
        try await bytes.encrypted(using: stranger).set(secret, forKey: "odd")

        let error = try await storageError { try await bytes.reencrypt(using: newKey, previousKeys: [key]) }
        #expect(error?.code == .wrongKey && error?.key == "odd")
        #expect(try await bytes.encrypted(using: newKey).retrieve(forKeys: names).count == 20)
        #expect(try await bytes.encrypted(using: stranger).retrieve(forKey: "odd") == secret)
    }

    @Test("Re-encrypting loses no update that overlaps it")
    func rotationUnderLoad() async throws {
        let newKey = EncryptionKey.random()
        for name in 0..<50 { try await bytes.encrypted(using: key).set(Data(), forKey: "\(name)") }
        let both = bytes.encrypted(using: newKey, previousKeys: [key])
        async let rotation = bytes.reencrypt(using: newKey, previousKeys: [key])
        try await concurrently(200) { try await both.update(forKey: "\($0 % 50)") { $0.append(1) } }
        _ = try await rotation
        let values = try await bytes.encrypted(using: newKey).retrieve(forKeys: (0..<50).map(String.init)).values
        #expect(values.map(\.count) == Array(repeating: 4, count: 50))
    }

    @Test("A key must have 32 bytes, and does not show them")
    func keys() async throws {
        #expect(try await storageError { try EncryptionKey(data: Data("password".utf8)) }?.code == .invalidArgument)
        var shown = ""
        dump(key, to: &shown)
        #expect(shown == "- \(try EncryptionKey(data: key.data))\n")
    }
}
