import Foundation
import Larder
import LarderSecure
import LarderTesting
import TestSupport
import TestTraits
import Testing

#if os(Linux) && SecretService
@Suite(.enabled(if: Programs.allow("dbus-daemon", "dbus-send", "gnome-keyring-daemon")), .throttled)
struct SecretStorageTests {
    /// What the fixture holds, under the service `fixture`.
    static let samples = ["token": Data("hush".utf8), "a\0b%00": Data(0...255), "caf\u{E9}": Data(), "": Data([0])]

    static func codes(of secrets: SecretStorage) async throws -> Set<StorageError.Code?> {
        let errors = [
            try await storageError { try await secrets.retrieveIfPresent(forKey: "token") },
            try await storageError { try await secrets.retrieveIfPresent(forKey: "absent") },
            try await storageError { try await secrets.update(forKey: "token", default: Data()) { _ in } },
            try await storageError { try await secrets.set(Data(), forKey: "token") },
            try await storageError { try await secrets.remove(forKey: "token") },
            try await storageError { try await secrets.keys().collect() },
            try await storageError { try await secrets.removeAll() },
        ]
        return Set(errors.map { $0?.code })
    }

    @Test("Secrets in gnome-keyring keep the laws")
    func laws() async {
        await #expect(processExitsWith: .success) {
            try await withPrivateKeyring { _ in
                try await checkStorageLaws(
                    keys: ["a", "a\0b", "%", ""], values: [Data(), Data([0, 255]), Data("hush".utf8)],
                    options: StorageLawOptions(randomSteps: 40)
                ) {
                    let secrets = SecretStorage(service: "laws")
                    try await secrets.removeAll()
                    return secrets
                }
            }
        }
    }

    @Test("A locked keyring is an error for every call, and its secrets outlast it and a restart")
    func locked() async {
        await #expect(processExitsWith: .success) {
            try await withPrivateKeyring { keyring in
                let secrets = SecretStorage(service: "shop")
                try await secrets.set(contentsOf: Self.samples)
                try await keyring.lock()
                #expect(try await Self.codes(of: secrets) == [.accessDenied])
                #expect(try await Self.codes(of: SecretStorage(service: "empty")) == [.accessDenied])

                try await keyring.stop()
                #expect(try await Self.codes(of: secrets) == [.unavailable])
                try await keyring.start()
                #expect(try await secrets.retrieve(forKeys: secrets.keys().collect()) == Self.samples)
            }
        }
    }

    @Test("Services are apart, equal keys are one, and storages of one service update atomically")
    func services() async {
        await #expect(processExitsWith: .success) {
            try await withPrivateKeyring { _ in
                try await SecretStorage(service: "app2").set(Data([7]), forKey: "caf\u{E9}")
                try await concurrently(10) { _ in
                    try await SecretStorage(service: "app").update(forKey: "n", default: Data()) { $0.append(1) }
                }
                let app = SecretStorage(service: "app")
                #expect(try await app.retrieve(forKey: "n").count == 10)
                #expect(
                    try await storageError { try await app.set(Data(count: 2 << 20), forKey: "n") }?.code
                        == .limitExceeded)
                try await app.removeAll()
                #expect(try await SecretStorage(service: "app2").retrieve(forKey: "cafe\u{301}") == Data([7]))
            }
        }
    }

    @Test("A keyring that version 1 wrote is read")
    func fixture() async {
        await #expect(processExitsWith: .success) {
            try await withPrivateKeyring(started: false) { keyring in
                let fixture = Programs.packageRoot.appending(path: "Tests/LarderSecureTests/Fixtures/Keyring")
                try FileManager.default.copyItem(at: fixture, to: keyring.home["keyrings"])
                try await keyring.start()
                let secrets = SecretStorage(service: "fixture")
                #expect(try await secrets.retrieve(forKeys: secrets.keys().collect()) == Self.samples)
            }
        }
    }
}
#elseif os(Linux)
@Test("Without the trait, secrets are unsupported and the error names the trait", .throttled)
func secretsNeedTheTrait() async throws {
    let error = try await storageError { try await SecretStorage(service: "shop").retrieveIfPresent(forKey: "token") }
    #expect(error?.code == .unsupported && error?.message.contains("SecretService") == true)
}
#endif
