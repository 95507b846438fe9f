import Foundation

extension DiskTier {
    /// Keeps a tier open. Storages hold the lease and background work does not, so that work never keeps a tier in use.
    final class Lease: Sendable {
        let tier: DiskTier
        private let identity: Identity

        fileprivate init(_ tier: DiskTier, identity: Identity) {
            self.tier = tier
            self.identity = identity
        }

        deinit {
            tier.stopUpkeep()
            tier.saveUses()
            DiskTier.leases.withLock { leases in
                if leases[identity]?.id == ObjectIdentifier(self) { leases[identity] = nil }
            }
        }
    }

    fileprivate struct Identity: Hashable {
        let path: [UInt8]
        let layout: DiskLayout
    }

    private static let leases = Locked<[Identity: (id: ObjectIdentifier, lease: WeakReference<Lease>)]>([:])

    /// The lease on this process's one tier for the folder, however its path is spelled.
    static func lease(_ directory: URL, layout: DiskLayout) -> Lease {
        let identity = Identity(path: Array(resolve(directory.absoluteURL.path).utf8), layout: layout)
        if let lease = leases.withLock({ $0[identity]?.lease.object }) { return lease }
        let new = Lease(DiskTier(directory: directory, layout: layout, needsUpkeep: true), identity: identity)
        // If another thread was quicker, the spare lease must end outside the lock.
        defer { withExtendedLifetime(new) {} }
        return leases.withLock { leases in
            if let lease = leases[identity]?.lease.object { return lease }
            leases[identity] = (ObjectIdentifier(new), WeakReference(new))
            return new
        }
    }

    /// Follows the symbolic links in as much of the path as exists.
    private static func resolve(_ path: String) -> String {
        // `realpath` allocates the string, and it is copied before it is freed.
        if let resolved = realpath(path, nil) {
            defer { free(resolved) }
            return String(cString: resolved)
        }
        let (parent, name) = ((path as NSString).deletingLastPathComponent, (path as NSString).lastPathComponent)
        guard !parent.isEmpty, parent != path else { return path }
        return name == "." ? resolve(parent) : (resolve(parent) as NSString).appendingPathComponent(name)
    }
}
