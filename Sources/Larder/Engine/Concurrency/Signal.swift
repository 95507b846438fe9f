/// Tells one task to look again. However often it is raised meanwhile, the task looks once.
package struct Signal: Sendable {
    private let isRaised: Awaitable<Bool>

    package init(raised: Bool = false) { isRaised = Awaitable(raised) }

    /// Never call it under a lock.
    package func raise() { isRaised.change { $0 = true } }

    /// Waits until the signal is raised, and lowers it. False means that the task was cancelled.
    package func next() async -> Bool {
        guard !Task.isCancelled, (try? await isRaised.wait { $0 }) != nil else { return false }
        isRaised.change { $0 = false }
        return true
    }
}
