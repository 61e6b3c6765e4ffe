//! The macros that make a type a policy plugin.

/// Makes an [`OrderingPolicy`](crate::ordering::OrderingPolicy) this crate's plugin. Use it once.
/// [`ordering`](crate::ordering) has an example.
#[macro_export]
macro_rules! export_ordering {
    ($policy:ty) => {
        $crate::__export_policy!(
            $policy,
            ordering,
            OrderingPolicy,
            __export_rouse_plugin_ordering_1_0_0_cabi
        );
    };
}

/// Makes a [`DeliveryPolicy`](crate::delivery::DeliveryPolicy) this crate's plugin. Use it once.
/// [`delivery`](crate::delivery) has an example.
#[macro_export]
macro_rules! export_delivery {
    ($policy:ty) => {
        $crate::__export_policy!(
            $policy,
            delivery,
            DeliveryPolicy,
            __export_rouse_plugin_delivery_1_0_0_cabi
        );
    };
}

/// Makes an [`ApprovalPolicy`](crate::approval::ApprovalPolicy) this crate's plugin. Use it once.
/// [`approval`](crate::approval) has an example. Write `export_approval!(Policy, tools)` for one that
/// is also a [`ToolPolicy`](crate::approval::ToolPolicy).
#[macro_export]
macro_rules! export_approval {
    ($policy:ty) => {
        $crate::__export_policy!(
            $policy, approval, ApprovalPolicy, WORLD;
            approval __export_rouse_plugin_approval_1_0_0_cabi,
            lint __export_rouse_plugin_lint_1_1_0_cabi
        );
    };
    ($policy:ty, tools) => {
        $crate::__export_policy!(
            $policy, approval, ApprovalPolicy, WORLD_WITH_TOOLS;
            approval __export_rouse_plugin_approval_1_0_0_cabi,
            lint __export_rouse_plugin_lint_1_1_0_cabi,
            tool_approval __export_rouse_plugin_tool_approval_1_1_0_cabi
        );
    };
}

/// Makes a [`SchedulingPolicy`](crate::scheduling::SchedulingPolicy) this crate's plugin. Use it once.
/// [`scheduling`](crate::scheduling) has an example.
#[macro_export]
macro_rules! export_scheduling {
    ($policy:ty) => {
        $crate::__export_policy!(
            $policy,
            scheduling,
            SchedulingPolicy,
            __export_rouse_plugin_scheduling_1_1_0_cabi
        );
    };
}

/// Makes a [`GatePolicy`](crate::gate::GatePolicy) this crate's plugin. Use it once.
/// [`gate`](crate::gate) has an example.
#[macro_export]
macro_rules! export_gate {
    ($policy:ty) => {
        $crate::__export_policy!($policy, gate, GatePolicy, __export_rouse_plugin_gate_1_1_0_cabi);
    };
}

/// Makes a [`RecoveryPolicy`](crate::recovery::RecoveryPolicy) this crate's plugin. Use it once.
/// [`recovery`](crate::recovery) has an example.
#[macro_export]
macro_rules! export_recovery {
    ($policy:ty) => {
        $crate::__export_policy!(
            $policy,
            recovery,
            RecoveryPolicy,
            __export_rouse_plugin_recovery_1_1_0_cabi
        );
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __export_policy {
    ($policy:ty, $kind:ident, $trait:ident, $exports:ident) => {
        $crate::__export_policy!($policy, $kind, $trait, WORLD; $kind $exports);
    };
    ($policy:ty, $kind:ident, $trait:ident, $world:ident; $($interface:ident $exports:ident),+) => {
        #[cfg(target_arch = "wasm32")]
        const _: () = {
            use $crate::__private::wit as __wit;
            use $crate::__private::$kind::$world as __WORLD;
            type __Exported = $crate::__private::$kind::Adapter<$policy>;

            __wit::policy::__export_rouse_plugin_policy_1_0_0_cabi!(
                __Exported with_types_in __wit::policy
            );
            $(__wit::$interface::$exports!(__Exported with_types_in __wit::$interface);)+

            #[unsafe(link_section = "component-type:rouse-sdk")]
            static __SECTION: [u8; __WORLD.len()] = *__WORLD.first_chunk().unwrap();
        };
        // A native build checks the trait too, and doesn't take the policy for dead code.
        const _: fn(&$policy) -> ::core::result::Result<(), ::std::string::String> =
            <$policy as $crate::$kind::$trait>::check;
    };
}
