import Larder

/// Checks that a storage behaves as Larder's own do, and throws a ``StorageLawViolation`` if it does not.
///
///     try await checkStorageLaws(keys: ["a", "b", "c"], values: [1, 2, 3]) { MyStorage() }
///
/// It checks what the storage's `capabilities` declare, and that the rest throws `.unsupported`. A run takes a few
/// hundred operations, and works in any test framework.
///
/// - Parameters:
///   - keys: One or more different keys. The storage must have room for all of them at once.
///   - values: Two or more different values.
///   - options: Laws to leave out, and what to expect of a storage with laws of its own.
///   - makeStorage: Makes a fresh, empty storage. It is called once for each law.
public nonisolated(nonsending) func checkStorageLaws<Subject: StorageProtocol>(
    keys: [Subject.Key], values: [Subject.Value],
    options: StorageLawOptions<Subject.Key, Subject.Value> = StorageLawOptions(),
    makeStorage: () async throws -> Subject
) async throws where Subject.Value: Equatable {
    try await checkStorageLaws(
        keys: keys, values: values, options: options, isEqual: { $0 == $1 }, makeStorage: makeStorage)
}

/// Checks the laws on a storage whose values are not `Equatable`, such as the tuples of a zip.
///
///     try await checkStorageLaws(keys: ["a"], values: [(1, "x"), (2, "y")], isEqual: ==) {
///         zip(MemoryStorage<String, Int>(), MemoryStorage<String, String>())
///     }
public nonisolated(nonsending) func checkStorageLaws<Subject: StorageProtocol>(
    keys: [Subject.Key], values: [Subject.Value],
    options: StorageLawOptions<Subject.Key, Subject.Value> = StorageLawOptions(),
    isEqual: @escaping @Sendable (Subject.Value, Subject.Value) -> Bool,
    makeStorage: () async throws -> Subject
) async throws {
    let samples = try LawSamples(keys: keys, values: values, isEqual: isEqual)
    let scripts = LawScripts(keyCount: keys.count, valueCount: values.count, skipped: options.skipping)
    for (law, steps) in scripts.all(seed: options.seed, randomSteps: options.randomSteps) {
        let subject = try await makeStorage()
        try await LawRun(subject, samples: samples, options: options).check(law, steps)
    }
}
