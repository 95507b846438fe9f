import Foundation
import Synchronization

/// Stands in for all that is outside the engine: threads, time and chance.
///
/// A simulation runs every job of its stack on one thread, so the engine finds it through that thread. Simulations on
/// other threads, and ordinary stacks, are not affected.
package protocol Simulation: TaskExecutor, StorageClock {
    /// The next of the seed's random numbers.
    func randomNumber() -> UInt64

    /// Schedules work that would have run on another thread.
    func submit(_ job: @escaping @Sendable () -> Void)
}

/// The engine's only way to chance and to a running ``Simulation``.
package enum Outside {
    private final class Slot {
        let simulation: any Simulation

        init(_ simulation: any Simulation) { self.simulation = simulation }
    }

    private static let runningCount = Atomic(0)
    private static let slotKey: pthread_key_t = {
        var key = pthread_key_t()
        guard pthread_key_create(&key, nil) == 0 else { fatalError("The process has run out of thread-specific keys") }
        return key
    }()

    /// The simulation that this thread is running. While no thread runs one, asking costs a single load.
    package static var simulation: (any Simulation)? {
        guard runningCount.load(ordering: .relaxed) > 0, let slot = pthread_getspecific(slotKey) else { return nil }
        // The pointer is only set during `simulate`, which keeps the slot alive.
        return Unmanaged<Slot>.fromOpaque(slot).takeUnretainedValue().simulation
    }

    /// Makes `simulation` this thread's for the length of `body`.
    package static func simulate<Output>(with simulation: any Simulation, _ body: () throws -> Output) rethrows
        -> Output
    {
        let slot = Slot(simulation)
        runningCount.add(1, ordering: .relaxed)
        pthread_setspecific(slotKey, Unmanaged.passUnretained(slot).toOpaque())
        defer {
            withExtendedLifetime(slot) { _ = pthread_setspecific(slotKey, nil) }
            runningCount.subtract(1, ordering: .relaxed)
        }
        return try body()
    }

    /// A random number from 0 up to 1.
    package static func randomFraction() -> Double {
        Double((simulation?.randomNumber() ?? .random(in: .min ... .max)) >> 11) * 0x1p-53
    }

    /// The elements of a set or a dictionary. Their order differs between processes, except in a simulation.
    package static func ordered<Element>(_ elements: some Sequence<Element>) -> [Element] {
        guard simulation != nil else { return Array(elements) }
        return elements.map { (String(reflecting: $0), $0) }.sorted { $0.0 < $1.0 }.map(\.1)
    }

    /// The values of a table. In a simulation they come in the order of their numbers.
    package static func ordered<Element>(valuesOf table: [UInt64: Element]) -> [Element] {
        simulation == nil ? Array(table.values) : table.sorted { $0.key < $1.key }.map(\.value)
    }
}
