// Package tenancy answers two questions for rows, queues, leases, keys, history and reviews: whose
// is this, and who may read it?
//
// A [Resolver] turns a context into a [Caller] when a call begins. The caller's [Scope] names the
// records that it writes, and it reads those of its scope and of any that it inherits. A record
// about a row belongs to the row's tenant, also when an operator has made it: see [Caller.Owning].
//
// A scope does not always keep readers apart. Row security may hide a row within a tenant, and an
// inherited record may be any tenant's. So each record passes a [Filter] on its way out, which has
// one rule for tenants and operators alike: a record never shows a reader more than its row would.
package tenancy
