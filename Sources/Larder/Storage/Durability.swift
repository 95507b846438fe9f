/// What a write survives once it has returned.
///
///     let ledger = DiskStorage(directory: url, durability: .powerLoss)
public struct Durability: Hashable, Sendable, CustomStringConvertible {
    /// The choice's name.
    public let description: String

    /// The write survives the end of the process, even by `kill -9`. This is the default.
    ///
    /// If the system itself stops, the latest writes may be lost.
    public static let crash: Durability = Durability(description: "crash")

    /// The write also survives a loss of power. Each write waits for the device, so it is several times slower.
    public static let powerLoss: Durability = Durability(description: "powerLoss")
}
