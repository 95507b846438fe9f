import Foundation

/// One suite of `UserDefaults`. Its calls can wait for a file or a daemon, so they run on the blocking threads.
///
/// Unchecked: `UserDefaults` is documented as thread-safe, but is not marked `Sendable`.
struct UserDefaultsBackend: StorageBackend, @unchecked Sendable {
    private static let contexts = SharedContexts<String?, PropertyListValue>()
    /// Goes in front of a key that starts with a byte-order mark, which reading the file back would drop.
    private static let escape: Unicode.Scalar = "\u{1B}"

    let context: BackendContext<String, PropertyListValue>

    /// Nil for a name that `UserDefaults` refuses.
    private let defaults: UserDefaults?
    private let domain: String
    private let limits: StorageLimits

    init(suiteName: String?, limits: StorageLimits) {
        context = Self.contexts.context(for: suiteName) {
            BackendContext(
                name: "defaults(\(suiteName ?? "standard"))", capabilities: [.listing, .clearing, .persistence])
        }
        defaults = suiteName == nil ? .standard : UserDefaults(suiteName: suiteName)
        domain = suiteName ?? Bundle.main.bundleIdentifier ?? ProcessInfo.processInfo.processName
        self.limits = limits
    }

    func read(_ key: String, options: ReadOptions) async throws -> Entry<PropertyListValue>? {
        try await withDefaults(forKey: key) { defaults in
            try defaults.object(forKey: name(of: key, in: defaults)).map { Entry(try PropertyListValue(object: $0)) }
        }
    }

    /// One after another, since reads of one suite gain nothing by overlapping.
    func read(batch keys: [String], options: ReadOptions) async throws -> [String: Entry<Value>] {
        var found: [String: Entry<Value>] = [:]
        for key in keys { found[key] = try await read(key, options: options) }
        return found
    }

    func write(
        _ mutation: Mutation<String, PropertyListValue>, if condition: WriteCondition
    ) async throws -> Entry<PropertyListValue>? {
        let (key, value) = (mutation.key, mutation.entry?.value)
        try limits.checkValue(ofSize: value?.data?.count ?? 0, forKey: key, layer: context.name)
        try await withDefaults(forKey: key) { defaults in
            let name = try name(of: key, in: defaults)
            if let value { defaults.set(try value.object(), forKey: name) } else { defaults.removeObject(forKey: name) }
            try save(defaults)
        }
        return nil
    }

    func keys(matching query: KeyQuery) async throws -> KeyPage<String> {
        try await withDefaults { KeyPage(names(in: $0).map(Self.key).filter(query.matchesPrefix)) }
    }

    func removeAll(matching query: KeyQuery) async throws {
        try await withDefaults { defaults in
            for name in names(in: defaults) where query.matchesPrefix(of: Self.key(named: name)) {
                defaults.removeObject(forKey: name)
            }
            try save(defaults)
        }
    }

    /// The name under which the key is stored: the spelling that an app has already used, or else the normalized one.
    ///
    /// Only one spelling is ever touched, because Foundation on Linux takes two for the same only some of the time.
    private func name(of key: String, in defaults: UserDefaults) throws -> String {
        let bytes = try limits.storedBytes(of: key, layer: context.name)
        var name = String(decoding: bytes, as: UTF8.self)
        if let first = name.unicodeScalars.first, first == "\u{FEFF}" || first == Self.escape {
            name.unicodeScalars.insert(Self.escape, at: name.startIndex)
        }
        return bytes.allSatisfy { $0 < 0x80 } ? name : names(in: defaults).first { $0 == name } ?? name
    }

    private static func key(named name: String) -> String {
        name.unicodeScalars.first == escape ? String(name.unicodeScalars.dropFirst()) : name
    }

    /// Leaves out registered defaults and the system's own settings.
    private func names(in defaults: UserDefaults) -> [String] {
        Array((defaults.persistentDomain(forName: domain) ?? [:]).keys)
    }

    /// On Linux nothing reaches the file without this.
    private func save(_ defaults: UserDefaults) throws {
        guard !defaults.synchronize() else { return }
        throw StorageError(
            .unavailable, layer: context.name,
            message: "the defaults could not be saved. Check that the preferences folder can be written and has room.")
    }

    private func withDefaults<Success: Sendable>(
        forKey key: String = "", _ body: @escaping @Sendable (UserDefaults) throws -> Success
    ) async throws -> Success {
        try await ThreadPool.blocking.run {
            guard let defaults else {
                throw StorageError(
                    .invalidArgument, layer: context.name,
                    message: "this name cannot be used for a suite. For the app's own defaults, pass nil.")
            }
            do {
                return try body(defaults)
            } catch let failure as CodecFailure {
                throw failure.error(forKey: key, layer: context.name)
            }
        }
    }
}
