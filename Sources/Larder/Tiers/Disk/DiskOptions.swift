/// The choices of one ``DiskStorage`` value. Other values on the same folder may have made others.
struct DiskOptions: Sendable {
    var sizeLimit: Int?
    var durability = Durability.crash
    var limits = StorageLimits()
    var isPrivate = true
    var lockTimeout = Duration.seconds(10)
    var isReadOnly = false
    /// Why the storage can never work. Opening does not throw, so every operation does.
    var mistake: String?
}
