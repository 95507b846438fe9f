/// The policies above a tier, for I/O that it does in several steps. Each step is a call of its own to them.
package struct Guards: Sendable {
    /// Outermost first.
    private var steps: [(policy: any CallPolicy, call: Call)] = []

    package init() {}

    func adding(_ policy: any CallPolicy, _ call: Call) -> Guards {
        var guards = self
        guards.steps.append((policy, call))
        return guards
    }

    package func run<Success: Sendable>(_ body: @escaping @Sendable () async throws -> Success) async throws -> Success
    {
        guard !steps.isEmpty else { return try await body() }
        var inner = self
        let (policy, call) = inner.steps.removeFirst()
        return try await policy.run(call) { [inner] in try await inner.run(body) }
    }
}
